#include "control/admin.hpp"

#include "fake_agents.hpp"

namespace farside::services {
namespace {

class AdminCalls : public WithCoordinator {
 protected:
  template <class Request, class Answer>
  void call(const std::string& request, Answer& answer) {
    status.reset();
    AdminCall(*service, grant, [this](const absl::Status& how) {
      status = how;
    }).serve(from_text<Request>(request), answer);
  }

  std::string list_in_pages_of(int size) {
    std::string names;
    v1::ListJobsResponse page;
    do {
      const std::string token = std::exchange(page, {}).next_page_token();
      call<v1::ListJobsRequest>(
          concat("include_ended: true page_size: ", size, " page_token: '", token, '\''), page);
      EXPECT_LE(page.jobs_size(), size);
      for (const v1::Job& job : page.jobs()) names += job.name() + ' ';
    } while (!page.next_page_token().empty());
    return names;
  }

  Grant grant;
  std::optional<absl::Status> status;
};

TEST_F(AdminCalls, ListEachJobOnceInPagesOfAnySize) {
  restart({.kept_jobs = 3});
  for (const char* name : {"old", "x1", "y2", "x3"}) finish_job(name);
  for (const char* name : {"y5", "x4"}) run_job(name);
  for (int size = 1; size <= 6; ++size) EXPECT_EQ(list_in_pages_of(size), "x4 y5 x3 y2 x1 ");
  grant.jobs = {"x*"};
  for (int size = 1; size <= 4; ++size) EXPECT_EQ(list_in_pages_of(size), "x4 x3 x1 ");
}

TEST_F(AdminCalls, RefuseBadPages) {
  run_job();
  v1::ListJobsResponse jobs;
  v1::ListRanksResponse ranks;
  const auto invalid = refuses(ErrorCode::kInvalidArgument, "page");
  EXPECT_THAT([&] { call<v1::ListJobsRequest>("page_size: -1", jobs); }, invalid);
  EXPECT_THAT([&] { call<v1::ListJobsRequest>("page_token: 'zz'", jobs); }, invalid);
  EXPECT_THAT([&] { call<v1::ListRanksRequest>("job: 'j' page_token: '2'", ranks); }, invalid);
}

TEST_F(AdminCalls, AskOnlyTheHostsOfAPageOfRanks) {
  const auto [a, b] = run_job();
  v1::ListRanksResponse page;
  call<v1::ListRanksRequest>("job: 'j' page_size: 1", page);
  EXPECT_EQ(b.take(), "");
  say(a, "report { id: 1 ranks { rank: 0 pid: 10 } ranks { rank: 1 pid: 11 } }");
  EXPECT_EQ(page.ShortDebugString(), R"(ranks { pid: 10 } next_page_token: "1")");
}

TEST_F(AdminCalls, DiagnoseWithoutAnAgentThatIsSilent) {
  const auto [a, b] = run_job();
  v1::DiagnoseJobResponse answer;
  call<v1::DiagnoseJobRequest>("job: 'j'", answer);
  say(a, "report { id: 1 ranks { activity: ACTIVITY_RUNNING } }");
  EXPECT_FALSE(status);
  pass(Inspections::kIoTimeout);
  EXPECT_EQ(status, absl::OkStatus());
  EXPECT_THAT(
      answer.findings(),
      ElementsAre("rank 0 is computing", "rank 1 (b) is on a host whose agent does not answer"));
}

TEST_F(AdminCalls, AreAnsweredWhenTheJobGoesMeanwhile) {
  const auto [a, b] = run_job();
  v1::DiagnoseJobResponse answer;
  call<v1::DiagnoseJobRequest>("job: 'j'", answer);
  service->detach(a);
  service->detach(b);
  EXPECT_EQ(status, absl::OkStatus());
  EXPECT_EQ(service->archive().find("j")->job().state(), v1::JOB_STATE_ABANDONED);
}

TEST_F(AdminCalls, DoNotSayThatAJobHasEndedWhileItsAgentsMayComeBack) {
  run_job();
  Record running = service->jobs().at("j").record();
  Record long_gone = running;
  long_gone.mutable_job()->set_name("old");
  long_gone.mutable_job()->set_state(v1::JOB_STATE_ABANDONED);
  service.emplace(CoordinatorOptions{.past = {long_gone, running}});

  v1::LocateExposuresResponse answer;
  call<v1::LocateExposuresRequest>("job: 'j'", answer);
  EXPECT_THAT(status->ToString(), AllOf(HasSubstr("UNAVAILABLE"), HasSubstr("yet to come back")));
  call<v1::LocateExposuresRequest>("job: 'old'", answer);
  EXPECT_EQ(status, absl::FailedPreconditionError("job 'old' has ended"));
}

}  // namespace
}  // namespace farside::services
