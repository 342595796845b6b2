#pragma once

#include <optional>
#include <string>

#include "farside/v1/admin.pb.h"

// A job in the words that the commands and the history use.
namespace farside::services {

/// Such as `running`.
std::string state_name(v1::JobState state);
/// Such as `rank_failed`.
std::string cause_name(v1::Cause cause);

bool has_ended(const v1::Job& job);

/// As `v1::Job::exit_code`, which records of the first release lack.
std::optional<int> exit_code_of(const v1::Job& job);

/// Whether it has ended otherwise than with exit code 0.
bool is_unsuccessful(const v1::Job& job);

/// For a caller who may not see the job's arguments: takes out what a rank has said as it failed,
/// which may quote them, also where `findings` repeat it.
void hide_ranks_words(v1::Job& job,
                      google::protobuf::RepeatedPtrField<std::string>* findings = nullptr);

/// On one line, and quoted where a shell would need that.
std::string shell_words(const google::protobuf::RepeatedPtrField<std::string>& words);

}  // namespace farside::services
