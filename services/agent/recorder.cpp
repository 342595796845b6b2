#include "agent/recorder.hpp"

#include "base/clock.hpp"

namespace farside::services {
namespace {

using namespace std::chrono_literals;

constexpr Duration kReadInterval = 5ms;
constexpr Duration kClockInterval = 500ms;
/// For an answer, once the job has ended.
constexpr Duration kLastAnswerTime = 5s;
constexpr int kMostUnanswered = 4;
/// Of all ranks together. An event's text has up to 500 bytes, and a request up to 4 MiB.
constexpr std::uint64_t kEventsInMessage = 4096;

}  // namespace

Recorder::Recorder(EventLoop& loop, Parts parts)
    : parts_(std::move(parts)),
      link_(parts_.call({.receive = [this](const v1::Beat& beat) { receive(beat.recording()); },
                         .closed =
                             [this](const absl::Status& status) {
                               // The collector leaves as soon as it has all.
                               end(sent_last_    ? absl::OkStatus()
                                   : status.ok() ? absl::UnavailableError("it has gone")
                                                 : status);
                             }})),
      clock_timer_(loop),
      read_timer_(loop),
      patience_(loop) {
  if (!parts_.ranks.empty()) ask_for_time();
}

void Recorder::ask_for_time() {
  auto beat = std::make_shared<v1::Beat>();
  beat->mutable_recording()->set_asked_ns(static_cast<std::int64_t>(monotonic_ns()));
  link_->send(std::move(beat));
}

void Recorder::receive(const v1::Recording& answer) {
  if (answer.asked_ns() != 0) {
    const auto now = static_cast<std::int64_t>(monotonic_ns());
    const std::int64_t wall = std::chrono::system_clock::now().time_since_epoch().count();
    offset_.add(answer.asked_ns(), answer.trace_ns(), now,
                answer.trace_ns() - answer.wall_ns() + wall - now);
    clock_timer_.start(offset_.get() ? kClockInterval : Duration(), [this] { ask_for_time(); });
  } else if (--unanswered_ == 0 && sent_last_) {
    return end(absl::OkStatus());
  } else if (totals_) {
    await_answer();
  }
  if (!read_timer_.pending()) send_events();
}

void Recorder::send_events() {
  const std::optional<std::int64_t> offset = offset_.get();
  if (sent_last_ || unanswered_ == kMostUnanswered || (!parts_.ranks.empty() && !offset)) return;
  auto beat = std::make_shared<v1::Beat>();
  v1::Recording& recording = *beat->mutable_recording();
  bool has_all = true;
  for (TraceReader& rank : parts_.ranks) {
    has_all &= rank.read(*recording.mutable_events(), offset.value_or(0),
                         kEventsInMessage / parts_.ranks.size());
  }
  if (has_all && totals_) {
    recording.set_last(sent_last_ = true);
    for (v1::RankState& rank : *totals_) *recording.add_totals() = std::move(rank);
    for (const TraceReader& rank : parts_.ranks) {
      recording.set_lost_events(recording.lost_events() + rank.lost());
    }
  } else {
    read_timer_.start(has_all ? kReadInterval : Duration(), [this] { send_events(); });
    if (recording.events().empty()) return;
  }
  ++unanswered_;
  link_->send(std::move(beat));
}

void Recorder::stop(std::vector<v1::RankState> totals) {
  if (done() || totals_) return;
  totals_ = std::move(totals);
  for (TraceReader& rank : parts_.ranks) rank.stop();
  await_answer();
  send_events();
}

void Recorder::await_answer() {
  patience_.start(kLastAnswerTime, [this] { end(absl::UnavailableError("it does not answer")); });
}

void Recorder::end(const absl::Status& status) {
  for (Timer* timer : {&clock_timer_, &read_timer_, &patience_}) timer->cancel();
  link_.reset();
  parts_.done(status);
}

}  // namespace farside::services
