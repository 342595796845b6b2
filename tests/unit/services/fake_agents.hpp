#pragma once

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include <list>

#include "control/coordinator.hpp"

namespace farside::services {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// Matches a function that throws an `Error` with this code, and with `text` in its message.
inline auto refuses(ErrorCode code, const std::string& text) {
  return testing::Throws<Error>(AllOf(testing::Property(&Error::code, code),
                                      testing::Property(&Error::message, HasSubstr(text))));
}

template <class Message>
Message from_text(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

/// Keeps what the service says, in protobuf's text format.
struct FakeStream final : Stream {
  void send(Response response) override { heard += response->ShortDebugString() + '\n'; }
  void close(const absl::Status& how) override {
    if (!status) status = how;
  }
  std::string take() { return std::exchange(heard, {}); }
  [[nodiscard]] std::string ending() const { return status ? status->ToString() : "open"; }

  std::string heard;
  std::optional<absl::Status> status;
};

/// A coordinator whose clock stands still, and agents that say what a test tells them to.
class WithCoordinator : public testing::Test {
 protected:
  WithCoordinator() { restart(); }

  void restart(const ControlLimits& limits = {}) {
    service.emplace(CoordinatorOptions{.limits = limits, .clock = [this] { return now; }});
  }

  void say(FakeStream& agent, const std::string& text) {
    service->receive(agent, from_text<v1::AttachRequest>(text));
  }

  static std::string only(int rank) {
    return concat("ranks { first: ", rank, " last: ", rank, " }");
  }

  /// Registers an agent that has one rank of a job of two.
  FakeStream& attach(const std::string& id, int rank, const std::string& more = "",
                     const std::string& job = "j") {
    FakeStream& agent = streams.emplace_back();
    say(agent, concat("registration { job: '", job, "' size: 2 agent_id: '", id, "' host_name: '",
                      id, "' ", only(rank), more, '}'));
    return agent;
  }

  FakeStream& join(FakeStream& agent, int rank) {
    say(agent, concat("join { ", only(rank), " timeout { seconds: 60 } }"));
    say(agent, concat("endpoint { address: '10.0.0.", rank + 1, "' port: 1 }"));
    return agent;
  }

  /// A running job whose agents are "a" and "b".
  std::pair<FakeStream&, FakeStream&> run_job(const std::string& job = "j") {
    FakeStream& a = join(attach("a", 0, "", job), 0);
    FakeStream& b = join(attach("b", 1, "", job), 1);
    EXPECT_THAT(a.take(), HasSubstr("started"));
    b.take();
    return {a, b};
  }

  void finish_job(const std::string& job) {
    const auto [a, b] = run_job(job);
    for (FakeStream* agent : {&a, &b}) say(*agent, "finish {}");
  }

  /// As the service's own thread does it: only when the deadline has come.
  void pass(Duration time) {
    now += time;
    if (service->next_deadline() <= now) service->expire();
  }

  TimePoint now;
  std::list<FakeStream> streams;
  std::optional<Coordinator> service;
};

}  // namespace farside::services
