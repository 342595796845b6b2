// The agent's part in `--trace` and `--report`, and the totals that it leaves in the job's record.
#include "agent/agent.hpp"
#include "base/failure.hpp"
#include "common/names.hpp"
#include "diagnosis/report.hpp"

namespace farside::services {

void Agent::prepare_collector() {
  if (!options_.recording.any()) return;
  collector_.emplace(
      loop_, options_.recording,
      Collector::Handlers{.warn = [this](const auto& line) { options_.say("warning: " + line); },
                          .report = options_.report,
                          .done = [this] { on_recording_over(); }});
  // A launcher knows already whose it is, and can refuse a bad path before any rank starts.
  if (launched() && (!options_.slot || options_.slot->index() == 0)) collector_->open_file();
}

telemetry::Recorded Agent::choose_recording(const Layout& layout) {
  const bool is_first = ranks_.numbers().front() == 0;
  if (collector_ && !is_first && !layout.collector && !layout.replacement) {
    options_.say("warning: nothing is recorded, since the host of rank 0 has not been asked to");
  }
  if (collector_ && collector_->traces() && !is_first && layout.collector &&
      !layout.collector->collector().traces()) {
    options_.say("warning: nothing is traced, since the host of rank 0 has no --trace");
  }
  if (!is_first || layout.replacement) collector_.reset();
  if (layout.replacement || (!collector_ && !layout.collector)) return telemetry::Recorded::kUsual;
  if (collector_) {
    collector_->open_file();
    collector_->expect(hosts_.node_count());
  }
  const bool traces = collector_ ? collector_->traces() : layout.collector->collector().traces();
  return traces ? telemetry::Recorded::kEvents : telemetry::Recorded::kAllTraffic;
}

void Agent::start_recorder(const Layout& layout) {
  const auto call = [&](PeerLink::Handlers handlers) {
    if (collector_) return collector_->call(std::move(handlers));
    v1::Endpoint where = layout.collector.value_or(v1::Endpoint());
    where.set_port(where.collector().port());
    where.set_key(where.collector().key());
    return call_peer(loop_, access_to_agent(where, options_.ring.tls), std::move(handlers));
  };
  const auto done = [this](const absl::Status& status) {
    if (!status.ok() && !outcome_) {
      options_.say(concat("warning: the ranks on ", host_name(),
                          " are no longer recorded, for want of the host of rank 0: ",
                          plain_text(std::string(status.message()))));
    }
    collector_ ? collector_->finish() : on_recording_over();
  };
  recorder_.emplace(loop_, Recorder::Parts{call, status_.trace_readers(), done});
}

void Agent::report_totals() {
  if (!started() || std::exchange(reported_totals_, true)) return;
  // Nobody could ask for them: the service ends with this process.
  if (!recorder_ && ranks_.are_whole_job() && client_->service_is_embedded()) return;
  std::vector<v1::RankState> totals =
      totals_of(read_ranks(0, options_.size - 1, false), options_.size);
  client_->report_totals(totals);
  if (recorder_) recorder_->stop(std::move(totals));
}

void Agent::on_recording_over() {
  if (std::exchange(release_awaits_recording_, false)) release_finished();
}

}  // namespace farside::services
