#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)
namespace farside {

/// What kind of thing went wrong. The numbers are stable.
enum class ErrorCode : std::int32_t {
  kInvalidArgument = 1,  ///< A malformed argument or setting, or a misaligned address.
  kOutOfRange = 2,       ///< A rank, byte range or handler index outside its bounds.
  kStaleHandle = 3,      ///< A freed segment, or a handle that was never given a value.
  kTooLarge = 4,         ///< A payload or name past its stated limit.
  kUnknownHandler = 5,   ///< A message for an index with no handler.
  kAlreadyExists = 6,    ///< A handler index, handler name or rank number taken twice.
  kMisuse = 7,           ///< A call not allowed now: in a handler, twice, or after `finish()`.
  kMismatch = 8,         ///< Ranks disagree: on the size, the version or a collective's arguments.
  kExhausted = 9,        ///< Memory, address space, file descriptors or a table ran out.
  kTimeout = 10,         ///< A wait with a time limit reached it.
  kDenied = 11,          ///< A token or a peer's user was refused.
  kUnreachable = 12,     ///< The agent or the control service cannot be reached.
  kSystem = 13,          ///< The operating system or UCX refused something.
  kJobFailed = 14,       ///< The job has ended with a failure; `rank()` is the one that failed.
  kCallbackFailed = 15,  ///< A user's callback failed on another rank of a collective call.
  kRankLost = 16,        ///< The call involves `rank()`, whose host a surviving job has lost.
  kRevoked = 17,         ///< A member has revoked the team.
  kDataLost = 18,        ///< Part of a checkpoint has no copy left, or its file is damaged.
};

/// The one exception that Farside throws. `what()` names the object, the cause and the next step.
class Error : public std::runtime_error {
 public:
  /// The value of `rank()` where no rank is to blame.
  static constexpr int kNoRank = -1;

  Error(ErrorCode code, int rank, const std::string& message)
      : std::runtime_error(message), code_(code), rank_(rank) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

  /// The rank at which the fault happened, or `kNoRank`.
  [[nodiscard]] int rank() const noexcept { return rank_; }

  /// Whether it is one that `Team::shrink` and `Job::regrow` recover from.
  [[nodiscard]] bool is_recoverable() const noexcept {
    return code_ == ErrorCode::kRankLost || code_ == ErrorCode::kRevoked;
  }

  [[nodiscard]] std::string message() const { return what(); }

 private:
  ErrorCode code_;
  int rank_;
};

}  // namespace farside
#pragma GCC visibility pop
