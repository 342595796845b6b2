#pragma once

#include <cstddef>
#include <farside/core/messages.hpp>
#include <farside/global_ptr.hpp>
#include <farside/request.hpp>
#include <farside/token.hpp>
#include <functional>
#include <span>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace farside {

/// The table of raw handlers has 256 indexes. Those below 64 are Farside's own.
enum class HandlerRange {
  kApplication,  ///< 128 to 255.
  kLibrary,      ///< 64 to 127, for a runtime that leaves 128 to 255 to its own users.
};

/// Asks for the highest free index of the range.
inline constexpr int kAnyIndex = 0;

struct RawHandler {
  int index = kAnyIndex;
  /// For error messages; may be empty.
  std::string name;
  /// Runs inside a Farside call on an application thread, one handler at a time. It may reply
  /// once; it may not block or send anything else. If it throws, the job fails.
  std::function<void(Token&)> run;
};

/// The calls of `Job` for active messages by handler index. One thread's requests to one rank are
/// handled in the order sent, and see that thread's earlier puts to that rank.
///
/// A request waits while its target is too far behind, and runs handlers meanwhile. An unknown
/// handler, too many arguments, an oversized payload and a place out of bounds throw before
/// anything is sent.
class RawMessages {
 public:
  /// Collective: every rank gives the same indexes. Returns the index of each handler. Fixed
  /// indexes are taken first, then the others in order, so all ranks get the same ones. Where it
  /// throws, no handler has been added.
  std::vector<int> register_handlers(std::vector<RawHandler> handlers,
                                     HandlerRange range = HandlerRange::kApplication) const;

  /// `register_handlers` for one.
  int register_handler(RawHandler handler, HandlerRange range = HandlerRange::kApplication) const {
    return register_handlers({std::move(handler)}, range).front();
  }

  void request_short(int rank, int handler, Arguments arguments = {}) const {
    core::request_short(rank, handler, arguments).or_throw();
  }

  /// The handler gets a copy of up to `kMaxMediumBytes`. On return the payload may be reused.
  void request_medium(int rank, int handler, std::span<const std::byte> payload,
                      Arguments arguments = {}) const {
    core::request_medium(rank, handler, payload, arguments).or_throw();
  }

  /// As `request_medium`, but where that would wait this sends nothing and is false. It runs no
  /// handler, so poll before you try again. With no payload it is a short request.
  [[nodiscard]] bool try_request(int rank, int handler, std::span<const std::byte> payload = {},
                                 Arguments arguments = {}) const {
    bool sent = false;
    core::try_request_medium(rank, handler, payload, arguments, sent).or_throw();
    return sent;
  }

  /// The payload, of any size, is put at `to` before the handler runs on that rank. On return the
  /// payload may be reused.
  void request_long(GlobalPtr<std::byte> to, int handler, std::span<const std::byte> payload,
                    Arguments arguments = {}) const {
    core::request_long(to.place(), handler, payload, arguments, core::Completion::kBlocking)
        .status.or_throw();
  }

  /// As `request_long`, but borrows the payload until the request completes or the handler's reply
  /// arrives.
  Request request_long_async(GlobalPtr<std::byte> to, int handler,
                             std::span<const std::byte> payload, Arguments arguments = {}) const {
    return core::request_long(to.place(), handler, payload, arguments, core::Completion::kRequest)
        .or_throw();
  }

 protected:
  RawMessages() = default;
};

}  // namespace farside
#pragma GCC visibility pop
