#include "agent/status_view.hpp"

#include <sys/wait.h>

#include <algorithm>

#include "agent/page_reader.hpp"
#include "base/clock.hpp"
#include "base/text.hpp"
#include "diagnosis/grouping.hpp"

namespace farside::services {

using telemetry::StatusPage;

void StatusView::rename(std::string job) {
  const std::lock_guard lock(mutex_);
  job_ = std::move(job);
}

void StatusView::attach(const Fd& host_state, std::vector<int> ranks) {
  const std::lock_guard lock(mutex_);
  host_state_.emplace(host_state);
  ranks_ = std::move(ranks);
  started_ = Clock::now();
  series_ = RankSeries(ranks_, pages(), host_state_->hosts().size() > kMaxListedRanks);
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
  const auto job_size = host_state_->hosts().size();
  read_page(pages()[index], job_size, state);
  read_peer_counts(host_state_->peer_counts(index), host_state_->peer_traffic(index), state);
  *state.mutable_waits() = Totals::of(pages()[index], series_.waited(index)).to_usage().waits();
  *state.mutable_elapsed() = to_proto(Clock::now() - started_);
  if (!state.devices().empty()) {
    read_connections(pages()[index].network, host_state_->peer_connections(index), state);
  }
  if (include_events) read_events(pages()[index], state);
}

std::vector<TraceReader> StatusView::trace_readers() const {
  const std::lock_guard lock(mutex_);
  std::vector<TraceReader> readers;
  for (std::size_t index = 0; host_state_ && index < ranks_.size(); ++index) {
    if (const telemetry::TraceRing* ring = host_state_->trace_ring(index)) {
      readers.emplace_back(ranks_[index], pages()[index], *ring);
    }
  }
  return readers;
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
    totals += Totals::of(page, series_.waited(&page - pages().data()));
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

  series_.append_to(metrics, job_);
  return metrics;
}

}  // namespace farside::services
