// farside trace: the Trace Event format, which ui.perfetto.dev opens.
#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <iostream>
#include <limits>

#include "agent/trace_format.hpp"
#include "cli/output_file.hpp"
#include "cli/printing.hpp"
#include "client/admin_client.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"

namespace farside::services::cli {
namespace {

std::int64_t start_ns(const v1::Event& event) {
  return google::protobuf::util::TimeUtil::TimestampToNanoseconds(event.start_time());
}

void write_events(const OutputFile& out, const std::vector<v1::RankState>& ranks) {
  std::int64_t origin = std::numeric_limits<std::int64_t>::max();
  for (const v1::RankState& rank : ranks) {
    for (const v1::Event& event : rank.events()) origin = std::min(origin, start_ns(event));
  }
  out.write(TraceFormat::kHead);
  for (const v1::RankState& rank : ranks) {
    std::string text;
    TraceFormat format(text, rank.rank());
    format.name_rank(plain_text(rank.host()));
    for (const v1::Event& event : rank.events()) {
      const std::string name = plain_text(event.name());
      const std::string category = plain_text(event.category());
      const std::int64_t time = start_ns(event) - origin;
      event.has_peer() ? format.message(name, category, time, event.peer())
                       : format.wait(name, category, time, from_proto(event.duration()).count());
    }
    out.write(text);
  }
  out.write(TraceFormat::kTail);
}

}  // namespace

int write_trace(const AdminOptions& options, const std::optional<std::string>& file) {
  const auto ranks = AdminClient::for_job(options).ranks(options.job.value_or(""), true);
  std::vector<int> silent;
  for (const v1::RankState& rank : ranks) {
    if (rank.activity() == v1::ACTIVITY_UNSPECIFIED) silent.push_back(rank.rank());
  }
  if (!silent.empty()) {
    std::cerr << "farside: the trace lacks " << name_ranks(silent)
              << ", whose agent does not answer\n";
  }
  const OutputFile out(file.value_or("-"));
  write_events(out, ranks);
  out.commit();
  return 0;
}

}  // namespace farside::services::cli
