#include "common/outcome.hpp"

#include <array>
#include <utility>

#include "base/failure.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

constexpr std::array<std::pair<v1::Cause, ErrorCode>, 7> kRefusals{{
    {v1::CAUSE_JOIN_TIMEOUT, ErrorCode::kTimeout},
    {v1::CAUSE_TAKEN, ErrorCode::kAlreadyExists},
    {v1::CAUSE_MISMATCH, ErrorCode::kMismatch},
    {v1::CAUSE_DENIED, ErrorCode::kDenied},
    {v1::CAUSE_UNREACHABLE, ErrorCode::kUnreachable},
    {v1::CAUSE_LIMIT, ErrorCode::kTooLarge},
    {v1::CAUSE_SUPERSEDED, ErrorCode::kStaleHandle},
}};

}  // namespace

v1::Outcome make_outcome(v1::Cause cause, std::string_view message, int exit_code, int rank) {
  v1::Outcome outcome;
  outcome.set_cause(cause);
  outcome.set_message(plain_text(message));
  outcome.set_exit_code(exit_code);
  if (rank != Error::kNoRank) outcome.set_rank(rank);
  return outcome;
}

std::optional<ErrorCode> refusal_code(v1::Cause cause) {
  for (const auto& [known, code] : kRefusals) {
    if (known == cause) return code;
  }
  return std::nullopt;
}

v1::Outcome refusal_outcome(const Error& error) {
  for (const auto& [cause, code] : kRefusals) {
    if (code == error.code()) return make_outcome(cause, error.what());
  }
  return make_outcome(v1::CAUSE_MISMATCH, error.what());
}

void check_agreement(const Terms& first, const Terms& second) {
  const auto compare = [&](const char* subject, const std::string& one, const std::string& other) {
    if (one == other) return;
    fail(ErrorCode::kMismatch, "ranks disagree on ", subject, ": ", first.holder, " has ", one,
         ", and ", second.holder, " has ", other);
  };
  compare("the job's size", concat(first.size), concat(second.size));
  compare("the library's version", quote(first.library_version), quote(second.library_version));
  compare("their settings", quote(first.settings), quote(second.settings));
  compare("whether the job survives a lost host", first.survives ? "yes" : "no",
          second.survives ? "yes" : "no");
}

}  // namespace farside::services
