#pragma once

#include <cstdint>
#include <string>

#include "farside/v1/admin.pb.h"

// What several commands print of a job.
namespace farside::services::cli {

/// Until its end, or until now.
std::string time_run(const v1::Job& job);

/// `job 'heat' attempt 1: running for 44 s, 8 ranks on 4 hosts`.
std::string headline(const v1::Job& job);

/// Of its losses and recoveries.
std::uint64_t count_events(const v1::Job& job);
/// Those after the first `shown`.
void print_events(const v1::Job& job, std::uint64_t shown = 0);

}  // namespace farside::services::cli
