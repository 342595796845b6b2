#include "common/jobs.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

namespace farside::services {
namespace {

std::string after_prefix(const std::string& name, std::string_view prefix) {
  return name.empty() ? "unknown" : absl::AsciiStrToLower(name.substr(prefix.size()));
}

}  // namespace

std::string state_name(v1::JobState state) {
  return after_prefix(v1::JobState_Name(state), "JOB_STATE_");
}

std::string cause_name(v1::Cause cause) { return after_prefix(v1::Cause_Name(cause), "CAUSE_"); }

bool has_ended(const v1::Job& job) {
  return job.state() != v1::JOB_STATE_JOINING && job.state() != v1::JOB_STATE_RUNNING;
}

std::optional<int> exit_code_of(const v1::Job& job) {
  if (!job.has_outcome() && job.state() != v1::JOB_STATE_FINISHED) return std::nullopt;
  return job.outcome().exit_code();
}

bool is_unsuccessful(const v1::Job& job) {
  return has_ended(job) && (job.state() == v1::JOB_STATE_FAILED || exit_code_of(job) != 0);
}

void hide_ranks_words(v1::Job& job, google::protobuf::RepeatedPtrField<std::string>* findings) {
  // The first release kept no arguments, and showed all.
  if (!job.has_origin()) return;
  const auto hide = [&](std::string& message) {
    // They follow the first colon after `rank 3 (node1, pid 918)`.
    const std::size_t colon = message.find(": ", message.find(", pid "));
    if (colon == std::string::npos) return;
    const std::string shown = message.substr(0, colon) + ": (shown to the owner and admins)";
    for (int at = 0; findings != nullptr && at < findings->size(); ++at) {
      absl::StrReplaceAll({{message, shown}}, findings->Mutable(at));
    }
    message = shown;
  };
  for (int at = 0; at < job.losses().events_size(); ++at) {
    hide(*job.mutable_losses()->mutable_events(at)->mutable_message());
  }
  if (job.has_outcome()) hide(*job.mutable_outcome()->mutable_message());
}

std::string shell_words(const google::protobuf::RepeatedPtrField<std::string>& words) {
  return absl::StrJoin(words, " ", [](std::string* out, const std::string& word) {
    const bool is_plain = !word.empty() && std::ranges::all_of(word, [](char letter) {
      return absl::ascii_isalnum(letter) ||
             std::string_view("%+,-./:=@_").find(letter) != std::string_view::npos;
    });
    *out += is_plain ? word : '\'' + absl::StrReplaceAll(word, {{"'", R"('\'')"}}) + '\'';
  });
}

}  // namespace farside::services
