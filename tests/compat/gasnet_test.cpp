#include <csignal>
#include <filesystem>
#include <tuple>

#include "base/settings.hpp"
#include "base/text.hpp"
#include "support/jobs.hpp"
#include "support/matchers.hpp"

namespace farside::test {
namespace {

using testing::AnyOf;
using testing::Values;

/// `make test-threads` names those of another build.
std::string gasnet_program(const std::string& name) {
  return text_setting("COMPAT_PROGRAMS").value_or(PROGRAMS) + "/gasnet_" + name;
}

using ModeTransportNodes = std::tuple<std::string, std::string, int>;
class GasnetSuite : public testing::TestWithParam<ModeTransportNodes> {};

TEST_P(GasnetSuite, Passes) {
  const auto& [mode, transport, nodes] = GetParam();
  ProcessOptions options{{"SUITE_TEXT=a=b c", "FARSIDE_TOKEN=" + std::string(32, 'x')}};
  const bool two_agents = transport == "TwoAgents";
  const int supernodes = two_agents ? 2 : transport == "SharedMemory" ? 1 : nodes;
  options.variables = options.variables + variables_of_layout(transport);
  options.deadline = std::chrono::minutes(2);
  const Result result = (two_agents ? run_job_on_two_agents : run_job)(
      nodes, {gasnet_program("suite_" + mode), concat(supernodes)}, options);
  EXPECT_THAT(result, exits(0));
  EXPECT_EQ(occurrences(result.out, "THREADMODEL=" + mode + ","), static_cast<std::size_t>(nodes));
  EXPECT_EQ(result.err, "");
}

INSTANTIATE_TEST_SUITE_P(, GasnetSuite,
                         testing::ValuesIn(std::vector<ModeTransportNodes>{
                             {"SEQ", "SharedMemory", 1},
                             {"SEQ", "SharedMemory", 2},
                             {"SEQ", "SharedMemory", 5},
                             {"SEQ", "Tcp", 2},
                             {"SEQ", "Ucx", 3},
                             {"SEQ", "UcxNative", 2},
                             {"SEQ", "TwoAgents", 4},
                             {"PARSYNC", "SharedMemory", 3},
                             {"PARSYNC", "Tcp", 2},
                             {"PAR", "SharedMemory", 1},
                             {"PAR", "SharedMemory", 3},
                             {"PAR", "Tcp", 2},
                             {"PAR", "UcxNative", 2},
                             {"PAR", "TwoAgents", 4}}),
                         [](const auto& test) {
                           return concat(std::get<0>(test.param), '_', std::get<1>(test.param),
                                         std::get<2>(test.param));
                         });

TEST(GasnetEnvironment, AValueCrossesTheNetworkOnlyWhenItIsAskedFor) {
  EXPECT_THAT(
      run_job_on_two_agents(2, {gasnet_program("eavesdropper")}, {{"FARSIDE_ENCRYPTION=off"}}),
      shows("asked 1, unasked 0"));
}

/// Under PAR every node has a second thread, which waits.
class GasnetEnding : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  static Command scene(const Command& arguments) {
    return launch(3) + Command{gasnet_program("scenes_" + std::get<0>(GetParam()))} + arguments;
  }
  static ProcessOptions transport() { return {{"FARSIDE_TRANSPORT=" + std::get<1>(GetParam())}}; }
  static Result play(const Command& arguments) { return run(scene(arguments), transport()); }

  static auto told_of_it() {
    return AllOf(HasSubstr(concat("0 got signal ", SIGQUIT)), Not(HasSubstr("1 got signal")),
                 HasSubstr(concat("2 got signal ", SIGQUIT)));
  }
};

TEST_P(GasnetEnding, AllLeaveTogetherWithNoSignalAndNoLostOutput) {
  for (const char* way : {"together", "return_together"}) {
    const Result result = play({way, "catch"});
    EXPECT_THAT(result, exits(0));
    EXPECT_EQ(occurrences(result.out, "is done"), 3U) << result;
    EXPECT_EQ(occurrences(result.out, "ran its exit handler"), 3U) << result;
    EXPECT_THAT(result.out + result.err, Not(AnyOf(HasSubstr("signal"), HasSubstr("farside"))));
  }
}

TEST_P(GasnetEnding, OneNodeEndsTheJobAndTheOthersGetSigquit) {
  for (const auto& [way, code] : std::initializer_list<std::pair<const char*, int>>{
           {"exit", 5}, {"exit_zero", 0}, {"return", 7}, {"exit_in_handler", 12}}) {
    const Result result = play({way, "catch"});
    EXPECT_THAT(result, exits(code)) << way;
    EXPECT_THAT(result.out, told_of_it()) << way;
    EXPECT_EQ(occurrences(result.out, "unflushed output"), 3U) << result;
  }
}

TEST_P(GasnetEnding, AHandlerFromBeforeInitCounts) {
  EXPECT_THAT(play({"exit", "catch", "early"}).out, told_of_it());
}

TEST_P(GasnetEnding, ARuntimesHandlerForCrashesDoesNotCount) {
  const Result result = play({"exit", "catch", "crashes"});
  EXPECT_THAT(result, exits(5));
  EXPECT_THAT(result.out, Not(HasSubstr("got signal")));
}

TEST_P(GasnetEnding, NodesWithNoHandlerLeaveQuietly) {
  const Result result = play({"exit"});
  EXPECT_THAT(result, exits(5));
  EXPECT_EQ(occurrences(result.out, "unflushed output"), 3U) << result;
  EXPECT_THAT(result.err, Not(HasSubstr("signal")));
}

TEST_P(GasnetEnding, ACrashIsTheJobsFailureAndTheOthersGetSigquit) {
  const Result result = play({"crash", "catch"});
  EXPECT_THAT(result, fails(128 + SIGKILL, "rank 1 .* was killed"));
  EXPECT_THAT(result.out, told_of_it());
}

TEST_P(GasnetEnding, SigtermReachesTheClientAsSigquit) {
  Process job(scene({"terminated", "catch"}), transport());
  ASSERT_TRUE(job.prints("is ready", 3));
  const std::string out = job.out();
  const std::string lead = "2 is ready as ";
  kill(std::stoi(out.substr(out.find(lead) + lead.size())), SIGTERM);
  const Result result = job.wait();
  EXPECT_THAT(result, exits(99));
  EXPECT_EQ(occurrences(result.out, "got signal"), 3U) << result;
}

TEST_P(GasnetEnding, AnErrorsCodeWinsOverZero) { EXPECT_THAT(play({"one_objects"}), exits(3)); }

INSTANTIATE_TEST_SUITE_P(, GasnetEnding,
                         testing::Combine(Values("SEQ", "PAR"), Values("auto", "tcp")),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::get<1>(test.param);
                         });

const std::string kScenes = gasnet_program("scenes_SEQ");

TEST(Gasnet, AProgramAloneIsAJobOfOne) {
  EXPECT_THAT(run({kScenes, "together"}), shows("0 is done"));
}

TEST(Gasnet, ExitWorksBeforeAttach) { EXPECT_THAT(run_job(2, {kScenes, "exit_early"}), exits(4)); }

TEST(Gasnet, AForkedChildsExitLeavesTheJobAlone) {
  EXPECT_THAT(run_job(2, {kScenes, "fork"}), exits(0));
}

TEST(Gasnet, AJobThatCannotStartSaysWhy) {
  EXPECT_THAT(run({kScenes, "together"}, {{"FARSIDE_TRANSPORT=pigeon"}}),
              fails(1, "gasnet_init: .*FARSIDE_TRANSPORT"));
}

TEST(Gasnet, TheCoreReturnsACodeAndPrintsTheReason) {
  const Result result = run_job(1, {kScenes, "mistakes"});
  EXPECT_THAT(result, exits(0));
  for (const auto& [mistake, code, reason] : std::initializer_list<std::array<const char*, 3>>{
           {"attach before init", "NOT_INIT", "gasnet_attach: called before gasnet_init"},
           {"second init", "NOT_INIT", "gasnet_init: .* a second time"},
           {"early poll", "NOT_INIT", "gasnet_AMPoll: .* before gasnet_attach"},
           {"early request", "NOT_INIT", "gasnet_AMRequestShort: .* before gasnet_attach"},
           {"early query", "NOT_INIT", "gasnet_getSegmentInfo: .* before gasnet_attach"},
           {"reserved index", "BAD_ARG", "index 127 is reserved"},
           {"index twice", "BAD_ARG", "index 200 is taken twice"},
           {"too many handlers", "RESOURCE", "129 handlers"},
           {"odd size", "BAD_ARG", "no multiple of GASNET_PAGESIZE"},
           {"huge size", "RESOURCE", "allocate wants 70368744177664 bytes"},
           {"second attach", "NOT_INIT", "gasnet_attach: .* a second time"},
           {"no such node", "BAD_ARG", "rank 7"},
           {"big medium", "BAD_ARG", "65537 bytes"},
           {"long outside", "BAD_ARG", "2 bytes at .* outside node 0's segment of 4096"},
           {"wait mode", "BAD_ARG", "17 is no wait mode"},
           {"many arguments", "BAD_ARG", "has 17 arguments"},
           {"poll in a handler", "BAD_ARG", "inside a handler"},
           {"second reply", "BAD_ARG", "a second reply"}}) {
    EXPECT_THAT(result.out, HasSubstr(concat(mistake, ": GASNET_ERR_", code, '\n')));
    EXPECT_THAT(result.err, ContainsRegex(reason));
  }
  EXPECT_THAT(result.out, HasSubstr("first reply: GASNET_OK"));
}

TEST(Gasnet, OtherErrorsAbortTheJob) {
  for (const auto& [mistake, reason] : std::initializer_list<std::array<const char*, 2>>{
           {"put_outside", "gasnet_put: rank 1 .* 16 bytes at .* outside node 0's segment"},
           {"get_before", "gasnet_get_nbi: .* outside node 0's segment"},
           {"memset_outside", "gasnet_memset: .* outside node 0's segment"},
           {"no_node", "gasnet_put_nb: .* no node 2"},
           {"wide_value", "a value has 9 bytes"},
           {"uneven_lists", "gasnet_putv_bulk: .* 4 bytes, and the local one 3"},
           {"stride_outside", "gasnet_gets_bulk: .* 4097 bytes at .* outside node 0's segment"},
           {"no_coll_init", "gasnet_coll_broadcast: .* before gasnet_coll_init"},
           {"no_flags", "the flags need one GASNET_COLL_IN_"},
           {"no_image", "no image 2"},
           {"no_function", "given no function 0"},
           {"fatal", "fatal error: rank 1 .* out of cheese"},
           {"reserved_handler", "no handler has index 127"},
           {"wait_alone", "gasnet_barrier_wait: .*barrier_notify"},
           {"notify_twice", "gasnet_barrier_notify: .* last barrier is not over"},
           {"nested_region", "inside an access region"},
           {"lock_twice", "holds already"},
           {"put_under_lock", "gasnet_put: .* holds a HandlerLock"}}) {
    EXPECT_THAT(run_job(2, {kScenes, mistake}), fails(128 + SIGABRT, reason));
  }
}

TEST(Gasnet, WhyNamesTheCallAndItsCaller) {
  const std::string name = concat("gasnet-", getpid());
  Process job(launch(3) + Command{kScenes, "terminated"}, {{"FARSIDE_JOB=" + name}});
  ASSERT_TRUE(job.prints("is ready", 3));
  const auto named = ContainsRegex(
      "ranks 0-1 have waited .* in GASNET_BLOCKUNTIL, called by wait_forever at scenes.c:[0-9]+, "
      "from .* \\(for a condition\\)");
  EXPECT_TRUE(eventually([&] {
    return testing::Value(run(cli({"why", name})).out, named);
  })) << run(cli({"why", name}));
}

TEST(GasnetTools, WorkWithoutAJob) { EXPECT_THAT(run({gasnet_program("tools")}), exits(0)); }

TEST(GasnetTools, ASettingThatIsNoSizeIsNamed) {
  for (const std::string value : {"lots", "1,5GB", "4 gigs", "99999999TB", "nan"}) {
    EXPECT_THAT(run({gasnet_program("tools"), "SIZE"}, {{"SIZE=" + value}}),
                fails(128 + SIGABRT, "SIZE is '" + value + "'; it must be a size"));
  }
}

TEST(GasnetSettings, MaxSegsizeLimitsTheSegment) {
  const auto limited = [](const std::string& value) {
    return run_job(2, {kScenes, "limit"}, {{"GASNET_MAX_SEGSIZE=" + value}});
  };
  for (const char* value : {"3MB", " 3 mb\r", "3145729", "3M/P", "6MB/H", "6 MiB / h"}) {
    EXPECT_THAT(limited(value), shows("3145728 for 1")) << value;
  }
  const long half = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 128;
  EXPECT_THAT(limited("0.015625/H"), shows(concat(half - half % 4096, " for 1")));
  EXPECT_THAT(limited("512KB"), fails(1, "more than the 524288 that GASNET_MAX_SEGSIZE allows"));
  for (const std::string value : {"big", "512", "-1GB", "1GB/X"}) {
    EXPECT_THAT(limited(value), fails(1, "GASNET_MAX_SEGSIZE is '" + value + "'; it must be"));
  }
}

TEST(GasnetSettings, PshmNodesStartsAJobUnlessALauncherHas) {
  const Result alone = run({kScenes, "limit", "", "two words"}, {{"GASNET_PSHM_NODES= 3"}});
  EXPECT_THAT(alone, shows("for 2, two words"));
  EXPECT_EQ(occurrences(alone.out, " for "), 3U);
  // The program splits this argument before gasnet_init.
  EXPECT_THAT(run({kScenes, "limit", "a,b"}, {{"GASNET_PSHM_NODES=2"}}), shows("for 1, a\n"));
  EXPECT_EQ(occurrences(run_job(2, {kScenes, "limit"}, {{"GASNET_PSHM_NODES=3"}}).out, " for "),
            2U);
  EXPECT_THAT(run({kScenes, "limit"}, {{"GASNET_PSHM_NODES=few"}}),
              fails(1, "PSHM_NODES is 'few'"));
}

TEST(GasnetSettings, VerboseenvShowsEachOnce) {
  const Result result =
      run_job(2, {kScenes, "limit"}, {{"GASNET_VERBOSEENV=1", "GASNET_MAX_SEGSIZE=2MB"}});
  EXPECT_EQ(occurrences(result.err, "GASNET_MAX_SEGSIZE = 2MB\n"), 1U) << result;
  EXPECT_EQ(occurrences(result.err, "GASNET_BACKTRACE = NO (default)\n"), 1U) << result;
}

TEST(GasnetSettings, BacktraceShowsWhereANodeFailed) {
  const std::string frame = "\\[1\\] #[0-9]+ make_fatal_mistake at scenes.c:[0-9]+\n";
  for (const auto& [scene, signal] : {std::pair("put_outside", SIGABRT), {"segfault", SIGSEGV}}) {
    const Result result = run_job(2, {kScenes, scene}, {{"GASNET_BACKTRACE=1"}});
    EXPECT_THAT(result, fails(128 + signal, frame));
    EXPECT_EQ(occurrences(result.err, "#0 "), 1U);
    EXPECT_THAT(result.err, Not(HasSubstr("GLIBC_")));
    EXPECT_THAT(run_job(2, {kScenes, scene}).err, Not(ContainsRegex(frame)));
  }
}

TEST(GasnetCorruption, BacktraceCopesWithABrokenHeapOrStack) {
  const auto traced = [](const char* scene) {
    return run_job(2, {kScenes, scene}, {{"GASNET_BACKTRACE=1"}});
  };
  EXPECT_THAT(traced("free_twice"), fails(128 + SIGABRT, "scenes"));
  EXPECT_THAT(traced("overflow"), fails(128 + SIGSEGV, "#9 overflow_stack"));
}

TEST(GasnetSettings, BacktraceTypeNamesTheClientsOwn) {
  EXPECT_THAT(
      run_job(2, {kScenes, "fatal"}, {{"GASNET_BACKTRACE=1", "GASNET_BACKTRACE_TYPE=gdb,own"}}),
      fails(128 + SIGABRT, "the client's own backtrace"));
}

TEST(GasnetSettings, FreezeHoldsANodeInInit) {
  Process job(launch(1) + Command{kScenes, "limit"}, {{"GASNET_FREEZE=1"}});
  ASSERT_TRUE(job.prints("is frozen for a debugger")) << job.err();
  const std::string err = job.err();
  EXPECT_EQ(job.out(), "");
  EXPECT_EQ(kill(std::stoi(err.substr(err.rfind("pid ") + 4)), SIGCONT), 0);
  EXPECT_THAT(job.wait(), shows(" for 0"));
}

TEST(GasnetSettings, FreezeOnErrorHoldsTheJobUntilSigcont) {
  Process job(launch(2) + Command{kScenes, "fatal"}, {{"GASNET_FREEZE_ON_ERROR=yes"}});
  ASSERT_TRUE(job.prints("is frozen for a debugger")) << job.err();
  const std::string err = job.err();
  const int frozen = std::stoi(err.substr(err.rfind("pid ") + 4));
  EXPECT_EQ(kill(frozen, SIGCONT), 0);
  EXPECT_THAT(job.wait(), fails(128 + SIGABRT, "out of cheese"));
}

TEST(Gasnetrun, StartsAJobHereOrUnderSlurm) {
  const std::string launcher =
      std::filesystem::path(cli({})[0]).replace_filename("gasnetrun_farside");
  const Result here = run({launcher, "-n2", "-N", "1", "-E", "A,B", kScenes, "limit", "-n $HOME"});
  EXPECT_THAT(here, shows("for 1, -n \\$HOME"));
  EXPECT_THAT(run({launcher, "-t", "-np", "8", "-N", "2", "--", "a b"}, {{"SLURM_JOB_ID=7"}}),
              shows("'srun' '-n' '8' '-N' '2' '--' 'a b'"));
  EXPECT_THAT(run({launcher, "-n", "2", "-N", "2", kScenes}), fails(2, "needs a Slurm allocation"));
  EXPECT_THAT(run({launcher, "-n", kScenes}), fails(2, "-n needs a positive number"));
  const std::filesystem::path scenes = kScenes;
  EXPECT_THAT(
      run({"env", "-C", scenes.parent_path(), launcher, "-n", "2", scenes.filename(), "limit"}),
      shows(" for 1"));
}

TEST(Gasnet, AMessageForAnUnregisteredHandlerEndsTheJob) {
  EXPECT_THAT(run_job(2, {kScenes, "unregistered_handler"}),
              fails(1, "from rank 1: this node has registered no handler with index 131"));
}

}  // namespace
}  // namespace farside::test
