// farside trace: the Trace Event format, which ui.perfetto.dev opens.
#include <fmt/core.h>
#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <iostream>
#include <limits>

#include "cli/output_file.hpp"
#include "cli/printing.hpp"
#include "client/admin_client.hpp"
#include "common/ranks.hpp"

namespace farside::services::cli {
namespace {

std::int64_t start_ns(const v1::Event& event) {
  return google::protobuf::util::TimeUtil::TimestampToNanoseconds(event.start_time());
}

/// Each rank is a process, with one thread for its waits and one for its messages.
void write_events(const OutputFile& out, const std::vector<v1::RankState>& ranks) {
  std::int64_t origin = std::numeric_limits<std::int64_t>::max();
  for (const v1::RankState& rank : ranks) {
    for (const v1::Event& event : rank.events()) origin = std::min(origin, start_ns(event));
  }
  const auto microseconds = [](std::int64_t ns) {
    return fmt::format("{}.{:03}", ns / 1000, ns % 1000);
  };
  const char* separator = "";
  out.write(R"({"displayTimeUnit":"ns","traceEvents":[)");
  for (const v1::RankState& rank : ranks) {
    // The viewer takes 0 for the kernel's.
    const int process = rank.rank() + 1;
    const auto track = [&](bool messages) { return 2 * process + (messages ? 1 : 0); };
    const auto label = [&](const char* what, bool messages, const std::string& name) {
      out.write(std::exchange(separator, ","));
      out.write(
          fmt::format("\n"
                      R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"name":{}}}}})",
                      what, process, track(messages), to_json(name)));
    };
    label("process_name", false, concat("rank ", rank.rank(), " (", rank.host(), ')'));
    label("thread_name", false, "waits");
    label("thread_name", true, "messages");
    for (const v1::Event& event : rank.events()) {
      out.write(
          fmt::format(",\n"
                      R"({{"name":{},"cat":{},"pid":{},"tid":{},"ts":{},)",
                      to_json(event.name()), to_json(event.category()), process,
                      track(event.has_peer()), microseconds(start_ns(event) - origin)));
      if (event.has_peer()) {
        out.write(fmt::format(R"("ph":"i","s":"t","args":{{"peer":{}}}}})", event.peer()));
      } else {
        out.write(fmt::format(R"("ph":"X","dur":{}}})",
                              microseconds(from_proto(event.duration()).count())));
      }
    }
  }
  out.write("\n]}\n");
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
