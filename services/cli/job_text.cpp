#include "cli/job_text.hpp"

#include "base/text.hpp"
#include "cli/printing.hpp"
#include "common/jobs.hpp"
#include "common/names.hpp"
#include "common/time.hpp"

namespace farside::services::cli {

std::string time_run(const v1::Job& job) {
  const WallTime end =
      job.has_end_time() ? from_timestamp(job.end_time()) : std::chrono::system_clock::now();
  return format_roughly(std::max(end - from_timestamp(job.start_time()), Duration()));
}

std::string headline(const v1::Job& job) {
  std::string line =
      concat("job ", quote(job.name()), " attempt ", job.attempt(), ": ", state_name(job.state()));
  if (job.has_outcome()) line += concat(" with code ", job.outcome().exit_code());
  const std::uint64_t missing = job.losses().lost() - job.losses().rejoined();
  return concat(line, has_ended(job) ? " after " : " for ", time_run(job), ", ", job.size(),
                job.size() == 1 ? " rank on " : " ranks on ", job.hosts(),
                job.hosts() == 1 ? " host" : " hosts",
                missing == 0 ? "" : concat(", ", missing, " of them lost"));
}

std::uint64_t count_events(const v1::Job& job) {
  return job.losses().lost() + job.losses().recovered() + job.losses().rejoined();
}

void print_events(const v1::Job& job, std::uint64_t shown) {
  std::uint64_t number = count_events(job) - job.losses().events_size();
  for (const v1::HostEvent& event : job.losses().events()) {
    if (++number <= shown) continue;
    print_line(concat(format_date(from_timestamp(event.time()), TimeZone::kUtc), " job ",
                      quote(job.name()), ": ", plain_text(event.message())));
  }
}

}  // namespace farside::services::cli
