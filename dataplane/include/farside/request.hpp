#pragma once

#include <cstdint>
#include <farside/core/status.hpp>

#pragma GCC visibility push(default)
namespace farside {

class Request;

namespace core {

/// How far an operation has got.
enum class Stage {
  kLocal,     ///< It borrows no buffer any more: a source may be reused, and a result is here.
  kComplete,  ///< What it writes is visible at the target too.
};

/// Whether a test of an operation that has not got there yet polls, and so may run handlers.
enum class Polling { kOnce, kNever };

Status test_slowly(Request request, Stage stage, bool& reached, Polling polling = Polling::kOnce);
Status wait_slowly(Request request, Stage stage);

}  // namespace core

/// An operation that has been started. It owns nothing and may be copied or dropped; a `flush` of
/// its rank completes it too, unless it is a collective. A default one is complete.
///
/// It completes once, with a status. If that is a failure, each of these calls throws it.
class [[nodiscard]] Request {
 public:
  /// The rank of a collective.
  static constexpr int kCollective = -1;

  /// When its buffers are free, and whose failures it reports.
  enum class Kind : std::uint8_t { kBorrowsUntilSent, kBorrowsToTheEnd, kFlush };

  Request() = default;
  Request(int rank, std::uint64_t number, Kind kind) noexcept
      : number_(number), rank_(rank), kind_(kind) {}

  /// Counts the operations on one rank, or the collectives, from 1.
  [[nodiscard]] std::uint64_t number() const noexcept { return number_; }

  /// True if the operation was complete when its call returned, as between ranks that share memory.
  /// It makes no progress.
  [[nodiscard]] bool was_immediate() const noexcept { return number_ == 0; }

  /// Whether it is complete. If it is not, makes progress and may run handlers.
  [[nodiscard]] bool test() const { return has_reached(core::Stage::kComplete); }
  /// Returns when it is complete. Runs handlers meanwhile.
  void wait() const { reach(core::Stage::kComplete); }

  /// The same for its buffers alone: a put's source may be reused before the data is visible.
  [[nodiscard]] bool test_local() const { return has_reached(core::Stage::kLocal); }
  void wait_local() const { reach(core::Stage::kLocal); }

 private:
  friend core::Status core::test_slowly(Request request, core::Stage stage, bool& reached,
                                        core::Polling polling);
  friend core::Status core::wait_slowly(Request request, core::Stage stage);

  [[nodiscard]] bool has_reached(core::Stage stage) const {
    if (was_immediate()) return true;
    bool reached = false;
    core::test_slowly(*this, stage, reached).or_throw();
    return reached;
  }
  void reach(core::Stage stage) const {
    if (!was_immediate()) core::wait_slowly(*this, stage).or_throw();
  }

  std::uint64_t number_ = 0;
  int rank_ = 0;
  Kind kind_ = Kind::kBorrowsUntilSent;
};

namespace core {

/// What a call that starts an operation returns. The request is complete if the status is a
/// failure.
struct [[nodiscard]] Started {
  [[no_unique_address]] Request request;
  Status status;

  Request or_throw() const {
    status.or_throw();
    return request;
  }
};
static_assert(sizeof(Started) == 16, "it is returned in registers");

inline Status test(Request request, bool& reached, Stage stage = Stage::kComplete,
                   Polling polling = Polling::kOnce) {
  reached = request.was_immediate();
  return reached ? Status() : test_slowly(request, stage, reached, polling);
}

inline Status wait(Request request, Stage stage = Stage::kComplete) {
  return request.was_immediate() ? Status() : wait_slowly(request, stage);
}

/// The status of starting the operation, or else of waiting for it.
inline Status wait(const Started& started) {
  return started.status.ok() ? wait(started.request) : started.status;
}

}  // namespace core
}  // namespace farside
#pragma GCC visibility pop
