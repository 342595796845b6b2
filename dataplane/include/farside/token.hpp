#pragma once

#include <cstddef>
#include <cstdint>
#include <farside/core/status.hpp>
#include <farside/detail/friends.hpp>
#include <farside/global_ptr.hpp>
#include <initializer_list>
#include <span>

#pragma GCC visibility push(default)
namespace farside {

inline constexpr std::size_t kMaxArguments = 16;
/// For a handler of `HandlerRange::kLibrary`, so that a runtime can add one to its user's.
inline constexpr std::size_t kMaxLibraryArguments = kMaxArguments + 1;
inline constexpr std::size_t kMaxMediumBytes = 64 * 1024;

/// The 32-bit arguments of a raw message: `{1, 2, 3}`, or a span, array or vector of them. It
/// borrows them, so make one only as an argument of a call.
class Arguments : public std::span<const std::uint32_t> {
 public:
  using span::span;
  Arguments(std::span<const std::uint32_t> values) noexcept : span(values) {}
  Arguments(std::initializer_list<std::uint32_t> values) noexcept
      : span(values.begin(), values.size()) {}
};

class Token;

namespace core {
/// A short reply has no payload.
Status reply_medium(Token& token, int handler, std::span<const std::byte> payload,
                    Arguments arguments);
Status reply_long(Token& token, int handler, const detail::Place& to,
                  std::span<const std::byte> payload, Arguments arguments);
}  // namespace core

/// A message, as its handler sees it. It and what it points to are valid until the handler returns.
///
/// A request's handler may reply once. A reply that must wait for room runs only replies' handlers
/// meanwhile. On return from a reply its payload may be reused.
class Token {
 public:
  Token(const Token&) = delete;
  Token& operator=(const Token&) = delete;

  [[nodiscard]] int source() const noexcept { return source_; }
  [[nodiscard]] bool is_request() const noexcept { return state_ != State::kReply; }
  [[nodiscard]] bool is_long() const noexcept { return is_long_ != 0; }
  /// The index of the handler that runs.
  [[nodiscard]] int handler() const noexcept { return handler_; }
  [[nodiscard]] std::span<const std::uint32_t> arguments() const noexcept { return arguments_; }

  /// Empty for a short message. A medium one's is 16-byte aligned scratch memory; a long one's is
  /// the place in this rank's segment where it has been put.
  [[nodiscard]] std::span<std::byte> payload() const noexcept { return payload_; }

  void reply_short(int handler, Arguments arguments = {}) { reply_medium(handler, {}, arguments); }
  void reply_medium(int handler, std::span<const std::byte> payload, Arguments arguments = {}) {
    core::reply_medium(*this, handler, payload, arguments).or_throw();
  }
  /// `to` must be in a segment of `source()`.
  void reply_long(int handler, GlobalPtr<std::byte> to, std::span<const std::byte> payload,
                  Arguments arguments = {}) {
    core::reply_long(*this, handler, to.place(), payload, arguments).or_throw();
  }

 private:
  friend class Dispatcher;
  enum class State : std::uint8_t { kRequest, kAnswered, kReply };

  Token() = default;

  std::span<const std::uint32_t> arguments_;
  std::span<std::byte> payload_;
  int source_ = 0;
  std::uint16_t handler_ = 0;
  std::uint8_t is_long_ = 0;
  State state_ = State::kRequest;
};

}  // namespace farside
#pragma GCC visibility pop
