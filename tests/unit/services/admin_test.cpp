#include "control/admin.hpp"

#include <random>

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
      call<v1::ListJobsRequest>(concat("filter {", filter, "} include_ended: true page_size: ",
                                       size, " page_token: '", token, '\''),
                                page);
      EXPECT_LE(page.jobs_size(), size);
      for (const v1::Job& job : page.jobs()) names += job.name() + ' ';
    } while (!page.next_page_token().empty());
    return names;
  }

  Grant grant;
  std::string filter;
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

TEST_F(AdminCalls, ListWhatAFilterMatchesInPagesOfAnySize) {
  std::mt19937 random(1);
  std::vector<Record> past;
  past.reserve(60);
  for (int number = 0; number < 60; ++number) {
    past.push_back(from_text<Record>(
        concat("job { name: '", random() % 2 == 0 ? 'a' : 'b', number, "' attempt: 1 owner: 'o",
               random() % 3, "' origin { user: 'u", random() % 2, "' } state: ", 3 + random() % 3,
               " end_time { seconds: ", 100 + number / 2, " } }")));
  }
  service.emplace(CoordinatorOptions{.past = past});
  using Holds = std::function<bool(const v1::Job&)>;
  const std::vector<std::pair<std::string, Holds>> terms{
      {"name: 'a*'", [](const auto& job) { return job.name()[0] == 'a'; }},
      {"owner: 'o1'", [](const auto& job) { return job.owner() == "o1"; }},
      {"user: 'u0'", [](const auto& job) { return job.origin().user() == "u0"; }},
      {"states: JOB_STATE_FAILED", [](const auto& job) { return job.state() == 5; }},
      {"since { seconds: 105 }", [](const auto& job) { return job.end_time().seconds() >= 105; }},
      {"until { seconds: 125 }", [](const auto& job) { return job.end_time().seconds() < 125; }}};
  for (unsigned chosen = 0; chosen < 64; ++chosen) {
    filter.clear();
    std::vector<Record> kept = past;
    for (std::size_t term = 0; term < terms.size(); ++term) {
      if ((chosen >> term & 1) == 0) continue;
      filter += terms[term].first + ' ';
      std::erase_if(kept, [&](const Record& record) { return !terms[term].second(record.job()); });
    }
    std::string names;
    for (const Record& record : kept) names.insert(0, record.job().name() + ' ');
    EXPECT_EQ(list_in_pages_of(1 + static_cast<int>(chosen % 5)), names) << filter;
  }
}

TEST(Archives, LookAtFewRecordsForAFilterAmongMany) {
  Archive archive(100'000, std::nullopt);
  Record record;
  v1::Job& job = *record.mutable_job();
  for (int number = 1; number <= 100'000; ++number) {
    job.set_attempt(number);
    job.set_state(number % 100 == 0 ? v1::JOB_STATE_FAILED : v1::JOB_STATE_FINISHED);
    job.mutable_end_time()->set_seconds(number);
    archive.add(record);
  }
  int seen = 0;
  archive.visit(from_text<v1::JobFilter>("states: JOB_STATE_FAILED since { seconds: 50001 } "
                                         "until { seconds: 51001 }"),
                std::nullopt, [&](Archive::Place, const Record&) { return ++seen != 0; });
  EXPECT_EQ(seen, 10);
}

TEST(Archives, DropWhatIsOldAndThenFromTheOwnerWithTheMost) {
  Archive archive(4, 100s);
  const auto add = [&](const char* owner, int end) {
    archive.add(from_text<Record>(concat("job { name: '", owner, "' owner: '", owner, "' attempt: ",
                                         end, " end_time { seconds: ", end, " } }")));
  };
  for (const int end : {1, 150, 151}) add("few", end);
  for (int end = 160; end < 166; ++end) add("many", end);
  const std::vector<Archive::Pruned> pruned = archive.prune(WallTime(200s));
  ASSERT_EQ(pruned.size(), 2U);
  EXPECT_EQ(pruned[0].describe(),
            "the history drops job 'few' attempt 1 of 'few', which ended at 1970-01-01T00:00:01Z, "
            "for --keep-for");
  EXPECT_THAT(pruned[1].describe(), HasSubstr("4 attempts of 'many', the last"));
  EXPECT_NE(archive.find("few", 150), nullptr);
  EXPECT_NE(archive.find("many", 164), nullptr);
  EXPECT_EQ(archive.next_expiry(), WallTime(250s));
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
