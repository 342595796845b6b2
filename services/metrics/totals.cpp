#include "metrics/totals.hpp"

#include <google/protobuf/util/time_util.h>

#include <algorithm>

namespace farside::services {
namespace {

using google::protobuf::util::TimeUtil;
using telemetry::kOperationNames;
using telemetry::kWaitCauseNames;

std::string transport_name(std::size_t kind) {
  return std::string(telemetry::kRouteNames.at(kind / kOperationNames.size()));
}

std::string operation_name(std::size_t kind) {
  return std::string(kOperationNames.at(kind % kOperationNames.size()));
}

}  // namespace

Totals Totals::of(const telemetry::StatusPage& page, const WaitTimes& waited) {
  Totals totals;
  totals.counts_[kSegments] = page.segments.get();
  totals.counts_[kSegmentBytes] = page.segment_bytes.get();
  std::size_t kind = 0;
  for (const auto& route : page.traffic) {
    for (const telemetry::Traffic& traffic : route) {
      totals.counts_.at(kOperations + kind) = traffic.operations.get();
      totals.counts_.at(kBytes + kind++) = traffic.bytes.get();
    }
  }
  for (std::size_t cause = 1; cause < kWaitCauseNames.size(); ++cause) {
    totals.counts_.at(kWaited + cause) = waited.at(cause) / 1000;
  }
  return totals;
}

Totals Totals::of(const v1::Usage& usage) {
  Totals totals;
  totals.counts_[kSegments] = usage.segments();
  totals.counts_[kSegmentBytes] = usage.segment_bytes();
  for (const v1::OperationTotal& given : usage.operations()) {
    for (std::size_t kind = 0; kind < kKinds; ++kind) {
      if (given.transport() != transport_name(kind) || given.kind() != operation_name(kind))
        continue;
      totals.counts_.at(kOperations + kind) = given.count();
      totals.counts_.at(kBytes + kind) = given.bytes();
    }
  }
  for (const v1::WaitTotal& given : usage.waits()) {
    for (std::size_t cause = 1; cause < kWaitCauseNames.size(); ++cause) {
      if (given.cause() != kWaitCauseNames.at(cause)) continue;
      totals.counts_.at(kWaited + cause) = TimeUtil::DurationToMicroseconds(given.duration());
    }
  }
  return totals;
}

v1::Usage Totals::to_usage() const {
  v1::Usage usage;
  usage.set_segments(segments());
  usage.set_segment_bytes(segment_bytes());
  for (std::size_t kind = 0; kind < kKinds; ++kind) {
    if (counts_.at(kOperations + kind) == 0) continue;
    v1::OperationTotal& total = *usage.add_operations();
    total.set_transport(transport_name(kind));
    total.set_kind(operation_name(kind));
    total.set_count(counts_.at(kOperations + kind));
    total.set_bytes(counts_.at(kBytes + kind));
  }
  for (std::size_t cause = 1; cause < kWaitCauseNames.size(); ++cause) {
    const auto waited = static_cast<std::int64_t>(counts_.at(kWaited + cause));
    if (waited <= 0) continue;
    v1::WaitTotal& total = *usage.add_waits();
    total.set_cause(std::string(kWaitCauseNames.at(cause)));
    *total.mutable_duration() = TimeUtil::MicrosecondsToDuration(waited);
  }
  return usage;
}

Totals& Totals::operator+=(const Totals& other) {
  std::transform(counts_.begin(), counts_.end(), other.counts_.begin(), counts_.begin(),
                 std::plus());
  return *this;
}

Totals Totals::beyond(const Totals& earlier) const {
  Totals rest;
  std::transform(counts_.begin(), counts_.end(), earlier.counts_.begin(), rest.counts_.begin(),
                 [](std::uint64_t now, std::uint64_t then) { return now - std::min(now, then); });
  return rest;
}

Totals::Families::Families(const std::string& prefix)
    : operations_(prefix + "operations_total", "Operations started, as the agents have reported."),
      bytes_(prefix + "operation_bytes_total", "Bytes in the operations started."),
      waits_(prefix + "wait_seconds_total", "Time spent waiting, summed over the ranks.") {}

void Totals::Families::add(const Labels& labels, const Totals& totals, bool all) {
  const auto with = [&](Labels more) {
    more.insert(more.begin(), labels.begin(), labels.end());
    return more;
  };
  const auto count = [&](std::size_t index) {
    return static_cast<double>(totals.counts_.at(index));
  };
  for (std::size_t kind = 0; kind < kKinds; ++kind) {
    if (!all && count(kOperations + kind) == 0) continue;
    const Labels own = with({{"transport", transport_name(kind)}, {"kind", operation_name(kind)}});
    operations_.add(own, count(kOperations + kind));
    bytes_.add(own, count(kBytes + kind));
  }
  for (std::size_t cause = 1; cause < kWaitCauseNames.size(); ++cause) {
    if (!all && count(kWaited + cause) == 0) continue;
    waits_.add(with({{"cause", std::string(kWaitCauseNames.at(cause))}}),
               count(kWaited + cause) / 1e6);
  }
}

void Totals::Families::append_to(Metrics& metrics) {
  for (Family* family : {&operations_, &bytes_, &waits_}) family->append_to(metrics);
}

}  // namespace farside::services
