#include "bootstrap/agent_client.hpp"

#include <poll.h>

#include <cstdio>

#include "base/clock.hpp"
#include "base/failure.hpp"

namespace farside {
namespace {

template <class Answer>
std::optional<Answer> take_answer(std::map<std::uint64_t, Answer>& answers, std::uint64_t call) {
  auto answer = answers.extract(call);
  if (answer.empty()) return std::nullopt;
  return std::move(answer.mapped());
}

}  // namespace

AgentClient::AgentClient(bootstrap::Channel agent) : agent_(std::move(agent)) {}

Admission AgentClient::greet(bootstrap::Hello hello) {
  ask(std::move(hello));
  while (!admission_ && !ended()) receive();
  if (!admission_) throw ending_error();
  host_timeout_ = std::chrono::milliseconds(admission_->welcome.host_timeout_ms);
  return *std::exchange(admission_, std::nullopt);
}

bootstrap::Gathered AgentClient::exchange_alone(bootstrap::Exchange exchange) {
  ask(std::move(exchange));
  while (!exchanged_ && !ended()) receive();
  if (!exchanged_) throw ending_error();
  return *take_exchanged();
}

std::uint64_t AgentClient::ask_barrier(std::string name, std::chrono::milliseconds timeout) {
  const std::uint64_t call = ++calls_;
  ask(bootstrap::ControlBarrier{
      .call = call, .name = std::move(name), .timeout_ms = timeout.count()});
  return call;
}

std::uint64_t AgentClient::ask_group(bootstrap::Group::Action action, std::string name) {
  const std::uint64_t call = ++calls_;
  ask(bootstrap::Group{.call = call, .action = action, .name = std::move(name)});
  return call;
}

std::optional<AgentClient::GroupAnswer> AgentClient::take_group_answer(std::uint64_t call) {
  const std::lock_guard lock(mutex_);
  return take_answer(group_answers_, call);
}

std::optional<bootstrap::ExposeDone> AgentClient::take_expose_answer(std::uint64_t handle) {
  const std::lock_guard lock(mutex_);
  return take_answer(expose_answers_, handle);
}

std::optional<bootstrap::Gathered> AgentClient::take_exchanged() {
  const std::lock_guard lock(mutex_);
  return std::exchange(exchanged_, std::nullopt);
}

std::optional<bootstrap::ControlBarrierDone> AgentClient::take_barrier_answer(std::uint64_t call) {
  const std::lock_guard lock(mutex_);
  return take_answer(barrier_answers_, call);
}

std::optional<bootstrap::Decided> AgentClient::take_decision(std::uint64_t topic) {
  const std::lock_guard lock(mutex_);
  return take_answer(decisions_, topic);
}

Error AgentClient::ending_error() const {
  return {ErrorCode::kJobFailed, ending_.rank, "the job has ended: " + ending_.message};
}

void AgentClient::end_job(const bootstrap::Message& request) {
  if (!ended()) ask(request);
  std::unique_lock lock(mutex_);
  has_ended_.wait(lock, [this] { return ended(); });
}

void AgentClient::nap_unless_ended() const {
  if (ended()) throw ending_error();
  poll(nullptr, 0, 1);
}

void AgentClient::listen_for(std::chrono::milliseconds span) {
  const auto end = std::chrono::steady_clock::now() + span;
  while (!ended() && !finished() && std::chrono::steady_clock::now() < end) {
    pollfd agent{agent_.fd(), POLLIN};
    if (poll(&agent, 1, 10) > 0) receive();
  }
}

void AgentClient::fail_later(std::string cause, std::chrono::milliseconds delay) {
  const std::lock_guard lock(mutex_);
  if (!delayed_failure_.empty()) return;
  delayed_failure_ = std::move(cause);
  alarm_.set(monotonic_ns() + std::chrono::nanoseconds(delay).count());
}

void AgentClient::on_alarm() {
  alarm_.cancel();
  std::unique_lock lock(mutex_);
  bootstrap::Fail failure{delayed_failure_};
  lock.unlock();
  ask(std::move(failure));
}

void AgentClient::receive() {
  std::optional<bootstrap::Received> received = agent_.receive();
  if (!received) {
    // Nobody else is left to say so.
    const Error loss = local_error(ErrorCode::kUnreachable, "lost this host's Farside agent");
    if (!ended() && !finished()) std::fprintf(stderr, "farside: %s\n", loss.what());
    return end({.message = loss.what()});
  }
  auto& [message, descriptors] = *received;
  if (auto* ending = std::get_if<bootstrap::Ended>(&message)) return end(std::move(*ending));
  if (auto* refusal = std::get_if<bootstrap::Refused>(&message)) {
    if (refusal->reported) throw ReportedError(local_error(refusal->code, refusal->message));
    throw local_error(refusal->code, refusal->message);
  }
  const std::lock_guard lock(mutex_);
  if (auto* welcome = std::get_if<bootstrap::Welcome>(&message)) {
    admission_ = {std::move(*welcome), std::move(descriptors.at(0)), std::move(descriptors.at(1))};
  } else if (std::holds_alternative<bootstrap::Exchanged>(message)) {
    exchanged_.emplace(descriptors.at(0));
  } else if (auto* located = std::get_if<bootstrap::Locate>(&message)) {
    addresses_.add(located->rank, std::move(located->entry));
    has_new_address_ = true;
  } else if (auto* answer = std::get_if<bootstrap::ControlBarrierDone>(&message)) {
    barrier_answers_[answer->call] = *answer;
  } else if (auto* group = std::get_if<bootstrap::GroupDone>(&message)) {
    group_answers_[group->call] = {
        *group, group->ok ? bootstrap::read_members(descriptors.at(0)) : std::vector<int>()};
  } else if (auto* exposed = std::get_if<bootstrap::ExposeDone>(&message)) {
    expose_answers_[exposed->handle] = *exposed;
  } else if (std::holds_alternative<bootstrap::Finished>(message)) {
    finished_ = true;
  } else if (auto* decided = std::get_if<bootstrap::Decided>(&message)) {
    decisions_[decided->topic] = std::move(*decided);
  } else if (const auto* waiting = std::get_if<bootstrap::HostsWaiting>(&message)) {
    waiting_hosts_ = waiting->count;
  } else if (const auto* admitted = std::get_if<bootstrap::HostAdmitted>(&message)) {
    log_.add(*admitted, bootstrap::Gathered(descriptors.at(0)));
  } else if (const auto* loss = std::get_if<bootstrap::HostLost>(&message)) {
    // First, so that whoever finds it in the log also makes the checks that this turns on.
    troubled_ = true;
    log_.add(*loss);
  } else if (const auto* revocation = std::get_if<bootstrap::Revoke>(&message)) {
    troubled_ = true;
    log_.add(*revocation);
  }
}

void AgentClient::end(bootstrap::Ended ending) {
  const std::lock_guard lock(mutex_);
  if (ended() || finished()) return;
  ending_ = std::move(ending);
  ended_.store(true, std::memory_order_release);
  troubled_ = true;
  has_ended_.notify_all();
}

}  // namespace farside
