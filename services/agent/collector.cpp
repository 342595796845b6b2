#include "agent/collector.hpp"

#include <algorithm>
#include <cstring>

#include "auth/token_authority.hpp"
#include "base/text.hpp"
#include "common/names.hpp"
#include "diagnosis/report.hpp"

namespace farside::services {
namespace {

/// For a host that has fallen silent.
constexpr Duration kSilenceAtEnd = std::chrono::seconds(2);

}  // namespace

class Collector::OwnLink final : public PeerLink {
 public:
  OwnLink(Collector& collector, PeerLink::Handlers handlers)
      : collector_(collector), handlers_(std::make_shared<Handlers>(std::move(handlers))) {}

  void send(Sent beat) override {
    collector_.take(beat->recording(), [&loop = collector_.loop_,
                                        alive = std::weak_ptr(handlers_)](const Sent& answer) {
      post_if_alive(loop, alive.lock(), [answer](const Handlers& own) { own.receive(*answer); });
    });
  }

 private:
  Collector& collector_;
  std::shared_ptr<Handlers> handlers_;
};

void Collector::open_file() {
  if (options_.trace_file && !file_) file_.emplace(*options_.trace_file);
}

v1::Collector Collector::listen(const std::string& host, const Tls& tls) {
  v1::Collector where;
  where.set_key(random_hex(kLongTokenBytes));
  where.set_traces(traces());
  port_.emplace(loop_, Address{host, 0}, tls.verify_clients ? tls : Tls(), where.key(),
                [this](std::unique_ptr<PeerLink> link) { return accept(std::move(link)); });
  where.set_port(port_->port());
  return where;
}

std::unique_ptr<PeerLink> Collector::call(PeerLink::Handlers handlers) {
  return std::make_unique<OwnLink>(*this, std::move(handlers));
}

PeerLink::Handlers Collector::accept(std::unique_ptr<PeerLink> link) {
  const int number = calls_++;
  links_[number] = std::move(link);
  const Reply reply = [this, number](PeerLink::Sent answer) {
    if (const auto found = links_.find(number); found != links_.end()) {
      found->second->send(std::move(answer));
    }
  };
  return {.receive = [this, reply](const v1::Beat& beat) { take(beat.recording(), reply); },
          .closed =
              [this, number](const absl::Status& /*status*/) {
                links_.erase(number);
                conclude_if_complete();
              }};
}

void Collector::take(const v1::Recording& recording, const Reply& reply) {
  if (done_) return;
  auto answer = std::make_shared<v1::Beat>();
  if (recording.asked_ns() != 0) {
    v1::Recording& clocks = *answer->mutable_recording();
    clocks.set_asked_ns(recording.asked_ns());
    clocks.set_trace_ns(static_cast<std::int64_t>(monotonic_ns() - start_ns_));
    clocks.set_wall_ns(std::chrono::system_clock::now().time_since_epoch().count());
    return reply(answer);
  }
  if (recording.last()) ++complete_;
  totals_.insert(totals_.end(), recording.totals().begin(), recording.totals().end());
  lost_events_ += recording.lost_events();
  if (!file_) {
    reply(answer);
    return conclude_if_complete();
  }
  ++writing_;
  patience_.cancel();
  const auto written = [this, reply, answer](int problem) {
    if (problem != 0 && !std::exchange(has_failed_, true)) {
      handlers_.warn(concat("the trace ends here, since ", quote(*options_.trace_file),
                            " cannot be written: ", std::strerror(problem)));
    }
    --writing_;
    reply(answer);
    conclude_if_complete();
  };
  file_->add(recording.events(),
             [&loop = loop_, alive = std::weak_ptr(alive_), written](int error) {
               loop.post([=] {
                 if (!alive.expired()) written(error);
               });
             });
}

void Collector::finish() {
  finishing_ = true;
  conclude_if_complete();
}

void Collector::conclude_if_complete() {
  if (!finishing_ || done_ || writing_ != 0) return;
  if (complete_ >= hosts_ || (calls_ + 1 >= hosts_ && links_.empty())) return conclude();
  patience_.start(kSilenceAtEnd, [this] { conclude(); });
}

void Collector::conclude() {
  patience_.cancel();
  done_ = true;
  if (complete_ < hosts_) {
    handlers_.warn(concat("the ", traces() ? "trace" : "report", " lacks the end of ",
                          hosts_ - complete_, " of the job's ", hosts_, " hosts"));
  }
  if (lost_events_ != 0) {
    handlers_.warn(concat("the trace lacks ", lost_events_,
                          " events that came faster than they could be written; it shows where"));
  }
  std::ranges::sort(totals_, {}, &v1::RankState::rank);
  if (options_.reports) handlers_.report(describe_totals(totals_));
  handlers_.done();
}

}  // namespace farside::services
