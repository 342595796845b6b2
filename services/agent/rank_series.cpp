#include "agent/rank_series.hpp"

#include <algorithm>
#include <optional>

#include "base/clock.hpp"
#include "base/text.hpp"

namespace farside::services {
namespace {

using telemetry::StatusPage;

constexpr double kSecond = 1e9;

struct TimedWait {
  std::size_t cause;
  std::uint64_t nanoseconds;
};

std::optional<TimedWait> timed_wait(const StatusPage& page) {
  const std::uint64_t cause = page.wait_cause.get();
  const std::uint64_t began = page.wait_began_ns.get();
  const std::uint64_t now = monotonic_ns();
  if (cause == 0 || cause >= telemetry::kWaitCauseNames.size() || began == 0 || began > now)
    return {};
  return TimedWait{cause, now - began};
}

}  // namespace

/// Writes the families that have series for each rank.
class RankSeries::Writer {
 public:
  Writer(RankSeries& owner, const std::string& job, Metrics& metrics)
      : owner_(owner), job_(job), metrics_(metrics) {}

  void counter(const char* name, const char* help, telemetry::Counter StatusPage::*member) {
    each(name, help, [&](const StatusPage& page, auto add) {
      add({}, static_cast<double>((page.*member).get()));
    });
  }

  void counter(const char* name, const char* help,
               telemetry::Counter telemetry::NetworkStatus::*member) {
    each(name, help, [&](const StatusPage& page, auto add) {
      add({}, static_cast<double>((page.network.*member).get()));
    });
  }

  void traffic(const char* name, const char* help, telemetry::Counter telemetry::Traffic::*member) {
    each(name, help, [&](const StatusPage& page, auto add) {
      for (std::size_t route = 0; route < telemetry::kRouteNames.size(); ++route) {
        // Few jobs use both of the network's transports.
        const auto used = [](const telemetry::Traffic& one) { return one.operations.get() != 0; };
        if (route != 0 && std::ranges::none_of(page.traffic.at(route), used)) continue;
        for (std::size_t kind = 0; kind < telemetry::kOperationNames.size(); ++kind) {
          add({{"transport", std::string(telemetry::kRouteNames.at(route))},
               {"kind", std::string(telemetry::kOperationNames.at(kind))}},
              static_cast<double>((page.traffic.at(route).at(kind).*member).get()));
        }
      }
    });
  }

  void barriers() {
    each("farside_barriers_total", "Barriers passed.", [](const StatusPage& page, auto add) {
      constexpr auto kKind = static_cast<std::size_t>(telemetry::Operation::kBarrier);
      std::uint64_t count = 0;
      for (const auto& route : page.traffic) count += route.at(kKind).operations.get();
      add({}, static_cast<double>(count));
    });
  }

  void waits() {
    each("farside_wait_seconds_total", "Time spent waiting.",
         [&](const StatusPage& page, auto add) {
           const WaitTimes& times = owner_.waited(&page - owner_.pages_.data());
           for (std::size_t cause = 1; cause < times.size(); ++cause) {
             add({{"cause", std::string(telemetry::kWaitCauseNames.at(cause))}},
                 static_cast<double>(times.at(cause)) / kSecond);
           }
         });
    each(
        "farside_current_wait_seconds", "How long the rank has been in its present wait.",
        [](const StatusPage& page, auto add) {
          if (const auto wait = timed_wait(page)) {
            add({{"cause", std::string(telemetry::kWaitCauseNames.at(wait->cause))}},
                static_cast<double>(wait->nanoseconds) / kSecond);
          }
        },
        true);
  }

 private:
  /// Ranks that share a series add up, or with `takes_greatest` the greatest counts.
  template <class Read>
  void each(const char* name, const char* help, Read read, bool takes_greatest = false) {
    std::vector<std::pair<Labels, double>> series;
    for (std::size_t index = 0; index < owner_.pages_.size(); ++index) {
      read(owner_.pages_[index], [&](Labels labels, double value) {
        labels.insert(labels.begin(), {{"farside_job", job_}, {"rank", owner_.label_of(index)}});
        const auto same = owner_.are_summed_
                              ? std::ranges::find(series, labels, &std::pair<Labels, double>::first)
                              : series.end();
        if (same == series.end()) return static_cast<void>(series.emplace_back(labels, value));
        same->second = takes_greatest ? std::max(same->second, value) : same->second + value;
      });
    }
    Family family(name, help);
    for (auto& [labels, value] : series) family.add(std::move(labels), value);
    family.append_to(metrics_);
  }

  RankSeries& owner_;
  const std::string& job_;
  Metrics& metrics_;
};

RankSeries::RankSeries(std::span<const int> ranks, std::span<StatusPage> pages, bool are_summed)
    : ranks_(ranks.begin(), ranks.end()),
      pages_(pages),
      are_summed_(are_summed),
      shown_waits_(pages.size()),
      scraped_peer_waits_(pages.size()) {}

std::string RankSeries::label_of(std::size_t index) const {
  return are_summed_ && ranks_.size() > 1 ? concat(ranks_.front(), '-', ranks_.back())
                                          : concat(ranks_[index]);
}

const RankSeries::WaitTimes& RankSeries::waited(std::size_t index) {
  const StatusPage& page = pages_[index];
  WaitTimes times{};
  for (std::size_t cause = 1; cause < times.size(); ++cause) {
    times.at(cause) = page.waited_ns.at(cause).get();
  }
  // In this order no wait is counted twice: the rank clears the cause and then adds the time.
  std::atomic_thread_fence(std::memory_order_acquire);
  if (const auto wait = timed_wait(page)) times.at(wait->cause) += wait->nanoseconds;
  WaitTimes& shown = shown_waits_[index];
  for (std::size_t cause = 1; cause < times.size(); ++cause) {
    shown.at(cause) = std::max(shown.at(cause), times.at(cause));
  }
  return shown;
}

void RankSeries::append_least_wait(Metrics& metrics, const std::string& job) {
  using enum telemetry::WaitCause;
  std::pair<std::uint64_t, int> least{UINT64_MAX, 0};
  for (std::size_t index = 0; index < ranks_.size(); ++index) {
    std::uint64_t sum = 0;
    for (std::size_t number = 1; number < shown_waits_[index].size(); ++number) {
      const auto cause = static_cast<telemetry::WaitCause>(number);
      if (cause != kCompletion && cause != kMutex && cause != kControl) {
        sum += shown_waits_[index].at(number);
      }
    }
    least = std::min(least, {sum - std::exchange(scraped_peer_waits_[index], sum), ranks_[index]});
  }
  least_peer_wait_ += least.first;
  const Labels labels{{"farside_job", job}, {"rank", label_of(0)}};
  Family("farside_least_wait_seconds_total",
         "Time in waits for other ranks, of the rank with the least between two scrapes.")
      .add(labels, static_cast<double>(least_peer_wait_) / kSecond)
      .append_to(metrics);
  Family("farside_least_waiting_rank", "That rank, since the last scrape.")
      .add(labels, least.second)
      .append_to(metrics);
}

void RankSeries::append_to(Metrics& metrics, const std::string& job) {
  Writer series(*this, job, metrics);
  series.traffic("farside_operations_total", "Operations started.",
                 &telemetry::Traffic::operations);
  series.traffic("farside_operation_bytes_total", "Bytes in the operations started.",
                 &telemetry::Traffic::bytes);
  series.counter("farside_messages_handled_total", "Active messages handled.",
                 &StatusPage::messages_handled);
  series.counter("farside_back_pressure_stalls_total", "Sends that had to wait for credit or room.",
                 &StatusPage::back_pressure_stalls);
  series.counter("farside_reconnections_total", "Connections to other ranks that were made again.",
                 &telemetry::NetworkStatus::reconnections);
  series.counter("farside_refused_handshakes_total", "Callers that did not prove who they are.",
                 &telemetry::NetworkStatus::refused_handshakes);
  series.counter("farside_connections_closed_total", "Connections closed to make room for others.",
                 &telemetry::NetworkStatus::closed_for_room);
  series.barriers();
  series.counter("farside_sleeps_total", "Times that a wait went to sleep.", &StatusPage::sleeps);
  series.counter("farside_segments", "Live segments.", &StatusPage::segments);
  series.counter("farside_segment_bytes", "The rank's own bytes in live segments.",
                 &StatusPage::segment_bytes);
  series.waits();
  if (are_summed_) append_least_wait(metrics, job);
}

}  // namespace farside::services
