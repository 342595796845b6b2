#include "agent/status_view.hpp"

#include <sys/wait.h>

#include <algorithm>

#include "agent/page_reader.hpp"
#include "base/clock.hpp"
#include "base/text.hpp"

namespace farside::services {
namespace {

using telemetry::StatusPage;

/// The counts of all pairs grow with the square of the size.
constexpr int kMostRanksWithCounts = 1024;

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

/// A present wait counts too, or a long one would come as a spike at its end. `shown`, which is
/// returned, keeps the sums from falling where a wait ends between two reads.
const StatusView::WaitTimes& waited(const StatusPage& page, StatusView::WaitTimes& shown) {
  StatusView::WaitTimes times{};
  for (std::size_t cause = 1; cause < times.size(); ++cause) {
    times.at(cause) = page.waited_ns.at(cause).get();
  }
  // In this order no wait is counted twice: the rank clears the cause and then adds the time.
  std::atomic_thread_fence(std::memory_order_acquire);
  if (const auto wait = timed_wait(page)) times.at(wait->cause) += wait->nanoseconds;
  for (std::size_t cause = 1; cause < times.size(); ++cause) {
    shown.at(cause) = std::max(shown.at(cause), times.at(cause));
  }
  return shown;
}

/// Writes the families that have series for each rank.
class RankSeries {
 public:
  RankSeries(const std::string& job, std::span<const int> ranks, std::span<StatusPage> pages,
             Metrics& metrics)
      : job_(job), ranks_(ranks), pages_(pages), metrics_(metrics) {}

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

  void waits(std::span<StatusView::WaitTimes> shown) {
    constexpr double kSecond = 1e9;
    each("farside_wait_seconds_total", "Time spent waiting.",
         [&](const StatusPage& page, auto add) {
           const StatusView::WaitTimes& times = waited(page, shown[&page - pages_.data()]);
           for (std::size_t cause = 1; cause < times.size(); ++cause) {
             add({{"cause", std::string(telemetry::kWaitCauseNames.at(cause))}},
                 static_cast<double>(times.at(cause)) / kSecond);
           }
         });
    each("farside_current_wait_seconds", "How long the rank has been in its present wait.",
         [](const StatusPage& page, auto add) {
           if (const auto wait = timed_wait(page)) {
             add({{"cause", std::string(telemetry::kWaitCauseNames.at(wait->cause))}},
                 static_cast<double>(wait->nanoseconds) / kSecond);
           }
         });
  }

 private:
  template <class Read>
  void each(const char* name, const char* help, Read read) {
    Family family(name, help);
    for (std::size_t index = 0; index < pages_.size(); ++index) {
      read(pages_[index], [&](Labels labels, double value) {
        labels.insert(labels.begin(), {{"farside_job", job_}, {"rank", concat(ranks_[index])}});
        family.add(std::move(labels), value);
      });
    }
    family.append_to(metrics_);
  }

  const std::string& job_;
  std::span<const int> ranks_;
  std::span<StatusPage> pages_;
  Metrics& metrics_;
};

}  // namespace

void StatusView::rename(std::string job) {
  const std::lock_guard lock(mutex_);
  job_ = std::move(job);
}

void StatusView::attach(const Fd& host_state, std::vector<int> ranks) {
  const std::lock_guard lock(mutex_);
  host_state_.emplace(host_state);
  ranks_ = std::move(ranks);
  shown_waits_.assign(pages().size(), {});
}

std::span<StatusPage> StatusView::pages() const {
  return host_state_ ? host_state_->status_pages() : std::span<StatusPage>();
}

std::size_t StatusView::index_of(int rank) const {
  return std::lower_bound(ranks_.begin(), ranks_.end(), rank) - ranks_.begin();
}

void StatusView::note_losses(const v1::Losses& losses) {
  const std::lock_guard lock(mutex_);
  missing_hosts_ = losses.lost() - losses.rejoined();
}

void StatusView::read(int rank, bool include_events, v1::RankState& state) const {
  const std::lock_guard lock(mutex_);
  if (!host_state_) return;
  const std::size_t index = index_of(rank);
  const auto job_size = static_cast<int>(host_state_->host_of_rank().size());
  read_page(pages()[index], job_size, state);
  if (job_size <= kMostRanksWithCounts) read_peer_counts(host_state_->peer_counts(index), state);
  if (!state.devices().empty()) {
    read_connections(pages()[index].network, host_state_->peer_connections(index), state);
  }
  if (include_events) read_events(pages()[index], state);
}

std::optional<int> StatusView::recorded_exit(int rank) const {
  const std::lock_guard lock(mutex_);
  if (!host_state_) return std::nullopt;
  const StatusPage& page = pages()[index_of(rank)];
  if (const auto signal = static_cast<int>(page.fatal_signal.get() & 0x7f)) {
    return W_EXITCODE(0, signal);
  }
  if (const std::uint64_t code = page.exit_code_plus_one.get()) {
    return W_EXITCODE(static_cast<int>((code - 1) & 0xff), 0);
  }
  return std::nullopt;
}

std::string StatusView::circumstances(int rank) const {
  const std::lock_guard lock(mutex_);
  return host_state_ ? describe_circumstances(pages()[index_of(rank)]) : "";
}

bool StatusView::all_have_waited(Duration time) const {
  const std::lock_guard lock(mutex_);
  const std::span<StatusPage> all = pages();
  return std::all_of(all.begin(), all.end(), [&](const StatusPage& page) {
    return page.wait_cause.get() != 0 &&
           page.wait_began_ns.get() + std::chrono::nanoseconds(time).count() <= monotonic_ns();
  });
}

Totals StatusView::totals() const {
  const std::lock_guard lock(mutex_);
  Totals totals;
  for (const StatusPage& page : pages()) {
    totals += Totals::of(page, waited(page, shown_waits_[&page - pages().data()]));
  }
  return totals;
}

Metrics StatusView::metrics() const {
  const std::lock_guard lock(mutex_);
  Metrics metrics = describe_process("agent");
  Family("farside_ranks", "This host's ranks; 0 until the whole job has joined.")
      .add({{"farside_job", job_}}, static_cast<double>(ranks_.size()))
      .append_to(metrics);

  Family("farside_missing_hosts", "Hosts that the job has lost and not replaced.")
      .add({{"farside_job", job_}}, static_cast<double>(missing_hosts_))
      .append_to(metrics);

  std::map<std::string, std::uint64_t> handled;
  double waiting = 0;
  for (const StatusPage& page : pages()) {
    add_handler_counts(page, handled);
    if (page.wait_cause.get() != 0) ++waiting;
  }
  Family("farside_ranks_by_state", "This host's ranks, by whether they wait in a Farside call.")
      .add({{"farside_job", job_}, {"state", "working"}},
           static_cast<double>(ranks_.size()) - waiting)
      .add({{"farside_job", job_}, {"state", "waiting"}}, waiting)
      .append_to(metrics);
  Family by_handler("farside_handler_messages_total", "Messages handled by this host's ranks.");
  for (const auto& [handler, count] : handled) {
    by_handler.add({{"farside_job", job_}, {"handler", handler}}, static_cast<double>(count));
  }
  by_handler.append_to(metrics);

  RankSeries series(job_, ranks_, pages(), metrics);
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
  series.barriers();
  series.counter("farside_sleeps_total", "Times that a wait went to sleep.", &StatusPage::sleeps);
  series.counter("farside_segments", "Live segments.", &StatusPage::segments);
  series.counter("farside_segment_bytes", "The rank's own bytes in live segments.",
                 &StatusPage::segment_bytes);
  series.waits(shown_waits_);
  return metrics;
}

}  // namespace farside::services
