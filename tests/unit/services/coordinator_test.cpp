#include "common/limits.hpp"
#include "fake_agents.hpp"

namespace farside::services {
namespace {

using Attempts = WithCoordinator;

TEST_F(Attempts, StartWhenAllHaveJoinedAndFormARing) {
  FakeStream& b = join(attach("b", 1), 1);
  EXPECT_THAT(b.take(), Not(HasSubstr("started")));
  FakeStream& a = join(attach("a", 0), 0);
  EXPECT_THAT(a.take(), HasSubstr(R"(address: "10.0.0.1" successor { address: "10.0.0.2")"));
  EXPECT_THAT(b.take(), HasSubstr(R"(address: "10.0.0.2" successor { address: "10.0.0.1")"));
}

TEST_F(Attempts, TimeOutExactlyAtTheJoinDeadline) {
  FakeStream& a = join(attach("a", 0), 0);
  pass(60s - 1ns);
  EXPECT_THAT(a.take(), Not(HasSubstr("ended")));
  pass(1ns);
  EXPECT_THAT(a.take(), AllOf(HasSubstr("CAUSE_JOIN_TIMEOUT"), HasSubstr("missing: rank 1")));
}

TEST_F(Attempts, HoldTheFirstFailureForAll) {
  const auto [a, b] = run_job();
  say(b, "end { cause: CAUSE_RANK_FAILED exit_code: 7 message: 'first' }");
  say(a, "end { cause: CAUSE_RANK_FAILED exit_code: 8 message: 'second' }");
  EXPECT_THAT(a.take(), AllOf(HasSubstr("first"), Not(HasSubstr("second"))));
  say(a, "report {}");
  EXPECT_EQ(a.ending(), "OK");
  EXPECT_EQ(b.ending(), "open");
  pass(Inspections::kIoTimeout);
  EXPECT_EQ(b.ending(), "OK");
  EXPECT_EQ(service->archive().find("j")->job().outcome().exit_code(), 7);
}

TEST_F(Attempts, OutliveAStreamThatBreaks) {
  const auto [a, b] = run_job();
  service->detach(b);
  pass(24h);
  EXPECT_EQ(a.take(), "");
  EXPECT_EQ(attach("b", 1, "attempt: 1").take(), "registered { job: \"j\" }\n");
}

TEST_F(Attempts, GiveTheRanksOfAnAgentThatLeftBeforeTheStartToAnother) {
  FakeStream& a = attach("a", 0);
  service->detach(join(attach("gone", 1), 1));
  join(a, 0);
  EXPECT_THAT(a.take(), Not(HasSubstr("started")));
  join(attach("b", 1), 1);
  EXPECT_THAT(a.take(), HasSubstr("started"));
}

TEST_F(Attempts, RefuseAnAgentOfAnEarlierOne) {
  const auto [a, b] = run_job();
  service->detach(a);
  service->detach(b);
  FakeStream& next = join(attach("c", 0), 0);
  EXPECT_THAT(attach("b", 1, "attempt: 1").ending(), HasSubstr("ABORTED: attempt 1 of job 'j'"));
  EXPECT_THAT(next.take(), Not(HasSubstr("ended")));
}

TEST_F(Attempts, TellALateAgentHowTheirsEnded) {
  const auto [a, b] = run_job();
  service->detach(b);
  say(a, "end { cause: CAUSE_HOST_LOST message: 'lost b' }");
  say(a, "report {}");
  EXPECT_THAT(attach("b", 1, "attempt: 1").take(), HasSubstr("lost b"));
}

TEST_F(Attempts, OfOneNumberDoNotMixAcrossARestart) {
  FakeStream& fresh = join(attach("new", 0), 0);
  EXPECT_THAT(attach("old", 1, "attempt: 1 returning: true").ending(), HasSubstr("ALREADY_EXISTS"));
  EXPECT_EQ(fresh.ending(), "open");
  restart();
  FakeStream& old = attach("old", 1, "attempt: 1 returning: true");
  EXPECT_THAT(attach("new", 0).ending(), HasSubstr("ALREADY_EXISTS"));
  EXPECT_EQ(old.ending(), "open");
}

TEST_F(Attempts, NeverTakeTheOutcomeOfAnotherRunOfTheirNumber) {
  const auto [a, b] = run_job();
  say(a, "end { cause: CAUSE_EXIT }");
  for (FakeStream* agent : {&a, &b}) service->detach(*agent);
  const std::string older = "attempt: 1 returning: true start_time { seconds: 5 }";
  for (const int rank : {0, 1}) {
    FakeStream& agent = attach(concat("old", rank), rank, older);
    EXPECT_THAT(agent.take(), AllOf(HasSubstr("registered"), Not(HasSubstr("ended"))));
    EXPECT_EQ(agent.ending(), "open");
  }
  const v1::Job resumed = service->jobs().at("j").job();
  EXPECT_EQ(resumed.attempt(), 2U);
  EXPECT_EQ(resumed.start_time().seconds(), 5);
  EXPECT_EQ(service->archive().find("j", 1)->job().state(), v1::JOB_STATE_EXITED);
}

TEST_F(Attempts, ThatRanWhenTheServiceStoppedKeepTheirNameForAWhileAndTheirNumber) {
  std::vector<Record> kept;
  service.emplace(
      CoordinatorOptions{.keep = [&](const Record& record) { kept.push_back(record); }});
  run_job();
  service.emplace(CoordinatorOptions{.past = kept, .clock = [this] { return now; }});
  EXPECT_EQ(service->archive().find("j")->job().state(), v1::JOB_STATE_ABANDONED);
  EXPECT_THAT(attach("new", 0).ending(), HasSubstr("UNAVAILABLE"));
  pass(3s);
  EXPECT_EQ(attach("new", 0).ending(), "open");
  EXPECT_EQ(service->jobs().at("j").number(), 2U);
}

TEST_F(Attempts, StartForAnAgentThatARestartKeptFromHearingOfIt) {
  FakeStream& behind = join(attach("b", 1, "returning: true"), 1);
  FakeStream& ahead = join(attach("a", 0, "attempt: 1 returning: true"), 0);
  EXPECT_THAT(behind.take(), HasSubstr("started { attempt: 1"));
  EXPECT_THAT(ahead.take(), Not(HasSubstr("started")));
}

TEST_F(Attempts, OfTwoLaunchesWithOneNameAreKeptApart) {
  FakeStream& first = attach("a", 0, "launch: 'slurm-7.0'");
  EXPECT_THAT(attach("c", 1, "launch: 'slurm-7.1'").take(), HasSubstr("j@slurm-7.1"));
  service->detach(first);
  EXPECT_THAT(attach("d", 0, "launch: 'slurm-7.1'").take(), HasSubstr("j@slurm-7.1"));
  EXPECT_THAT(attach("e", 0, "launch: 'slurm-7.2'").take(), HasSubstr(R"(job: "j")"));
}

TEST_F(Attempts, PlaceAHostThatARestartKeptFromHearingOfItsRanks) {
  FakeStream& behind = streams.emplace_back();
  say(behind,
      "registration { job: 'j' size: 3 agent_id: 'b' host_name: 'b' "
      "slot { hosts: 2 index: 1 ranks: 2 timeout { seconds: 60 } } }");
  EXPECT_THAT(behind.take(), Not(HasSubstr("placed")));
  FakeStream& ahead = streams.emplace_back();
  say(ahead, concat("registration { job: 'j' size: 3 agent_id: 'a' host_name: 'a' ", only(0),
                    " slot { hosts: 2 ranks: 1 } }"));
  EXPECT_THAT(behind.take(), HasSubstr("placed { ranks { first: 1 last: 2 } size: 3 }"));
  EXPECT_THAT(ahead.take(), Not(HasSubstr("placed")));
  EXPECT_EQ(service->jobs().at("j").size(), 3);
}

TEST_F(Attempts, WhoseAgentsGoAfterAWarningCountAsStoppedUntilTheyComeBack) {
  const auto [a, b] = run_job();
  say(a, "warning { cause: CAUSE_INTERRUPTED exit_code: 143 }");
  for (FakeStream* agent : {&a, &b}) service->detach(*agent);
  EXPECT_EQ(service->archive().find("j")->job().outcome().exit_code(), 143);
  EXPECT_EQ(attach("a", 0, "attempt: 1").ending(), "open");
  EXPECT_EQ(service->jobs().at("j").state(), v1::JOB_STATE_RUNNING);
}

TEST_F(Attempts, RefuseMalformedRegistrationsAndKeepNothing) {
  for (const char* text :
       {"finish {}", "registration { job: 'j' size: 2 agent_id: 'a' host_name: 'h' slot {} }",
        "registration { job: 'j' agent_id: 'a' host_name: 'h' }",
        "registration { size: 1 agent_id: 'a' host_name: 'h' }",
        "registration { job: 'j' size: 2000000 agent_id: 'a' host_name: 'h' }",
        "registration { job: 'j' size: 2 agent_id: 'a' host_name: 'h' ranks { first: -1 } }",
        "registration { job: 'j' size: 2 agent_id: 'a' host_name: 'h' ranks { first: 1 } }"}) {
    FakeStream& agent = streams.emplace_back();
    say(agent, text);
    EXPECT_THAT(agent.ending(), HasSubstr("INVALID_ARGUMENT")) << text;
  }
  EXPECT_TRUE(service->jobs().empty());
}

TEST_F(Attempts, EndWhenTheirAddressesPassWhatTheServiceKeepsForAll) {
  restart({.ranks = 4});
  const auto contribute = [&](FakeStream& agent) {
    v1::AttachRequest request;
    request.mutable_contribution()->add_entries()->mutable_data()->resize(130 << 20);
    service->receive(agent, request);
  };
  FakeStream& first = run_job("first").first;
  FakeStream& second = run_job("second").first;
  contribute(first);
  contribute(second);
  EXPECT_THAT(first.take(), Not(HasSubstr("ended")));
  EXPECT_THAT(second.take(), AllOf(HasSubstr("CAUSE_LIMIT"), HasSubstr("(256.0 MiB)")));
}

TEST_F(Attempts, EndWhenAHostSpeaksForAnothersRank) {
  const auto [a, b] = run_job();
  say(a, "arrival { name: 'x' " + only(1) + '}');
  EXPECT_THAT(b.take(), HasSubstr("not one of its own"));
}

using RanksBarriers = WithCoordinator;

TEST_F(RanksBarriers, FailAtTheEarliestDeadlineAndCanBeUsedAgain) {
  const auto [a, b] = run_job();
  const auto arrival = [](int rank) {
    return "arrival { name: 'x' timeout { seconds: 5 } " + only(rank) + '}';
  };
  say(a, arrival(0));
  pass(5s);
  EXPECT_EQ(a.take(), "barrier_failed { name: \"x\" missing { first: 1 last: 1 } }\n");
  say(b, arrival(1));
  EXPECT_EQ(a.take(), "");
  say(a, arrival(0));
  EXPECT_EQ(a.take(), "barrier_passed { name: \"x\" generation: 1 }\n");
  // Repeats of both, from before they heard of the pass.
  say(a, arrival(0));
  say(b, arrival(1));
  EXPECT_EQ(a.take(), "");
}

using NamedGroups = WithCoordinator;

TEST_F(NamedGroups, AreNotListedUntilEveryHostIsBack) {
  FakeStream& a = join(attach("a", 0, "attempt: 1"), 0);
  say(a, "group_call { id: 1 name: 'g' action: GROUP_ACTION_JOIN }");
  FakeStream& b = attach("b", 1, "attempt: 1");
  say(b, "membership { name: 'g' " + only(1) + '}');
  EXPECT_THAT(a.take(), Not(HasSubstr("group_answer")));
  join(b, 1);
  EXPECT_EQ(a.take(), "group_answer { id: 1 members { last: 1 } }\n");
}

TEST_F(NamedGroups, PastTheLimitAreRefusedAndTheJobGoesOn) {
  const auto [a, b] = run_job();
  for (std::size_t number = 0; number <= kMaxGroups; ++number) {
    say(a, concat("group_call { name: '", number, "' action: GROUP_ACTION_JOIN }"));
    ASSERT_EQ(a.take().find("the limit") != std::string::npos, number == kMaxGroups);
  }
  EXPECT_EQ(b.take(), "");
}

using Stalls = WithCoordinator;

TEST_F(Stalls, AreReportedOnlyIfEveryRankHasWaited) {
  const auto [a, b] = run_job();
  for (const int seconds : {59, 60}) {
    say(a, "stalled { seconds: 60 }");
    const auto report = [&](int rank, int waited) {
      return concat("report { id: ", seconds - 58, " ranks { rank: ", rank,
                    " activity: ACTIVITY_SLEEPING wait { duration { seconds: ", waited, " } } } }");
    };
    say(a, report(0, 70));
    say(b, report(1, seconds));
    EXPECT_EQ(a.take().find("stall {") != std::string::npos, seconds == 60);
  }
}

}  // namespace
}  // namespace farside::services
