#include <csignal>
#include <tuple>

#include "base/settings.hpp"
#include "base/text.hpp"
#include "support/jobs.hpp"
#include "support/matchers.hpp"
#include "support/network.hpp"

namespace farside::test {
namespace {

/// `make test-threads` names those of another build.
std::string gasnetex_program(const std::string& name) {
  return text_setting("COMPAT_PROGRAMS").value_or(PROGRAMS) + "/gasnetex_" + name;
}

using ModeLayoutRanks = std::tuple<std::string, std::string, int>;
class GasnetExSuite : public testing::TestWithParam<ModeLayoutRanks> {};

TEST_P(GasnetExSuite, Passes) {
  const auto& [mode, layout, ranks] = GetParam();
  const bool two_agents = layout == "TwoAgents";
  const int neighbourhoods = two_agents ? 2 : layout == "SharedMemory" ? 1 : ranks;
  ProcessOptions options{variables_of_layout(layout)};
  options.deadline = std::chrono::minutes(4);
  const Result result = (two_agents ? run_job_on_two_agents : run_job)(
      ranks, {gasnetex_program("suite_" + mode), concat(neighbourhoods)}, options);
  EXPECT_THAT(result, exits(0));
  EXPECT_EQ(occurrences(result.out, "THREADMODEL=" + mode + ","), static_cast<std::size_t>(ranks));
  EXPECT_EQ(result.err, "");
}

INSTANTIATE_TEST_SUITE_P(, GasnetExSuite,
                         testing::ValuesIn(std::vector<ModeLayoutRanks>{{"SEQ", "SharedMemory", 1},
                                                                        {"SEQ", "SharedMemory", 5},
                                                                        {"SEQ", "Tcp", 3},
                                                                        {"SEQ", "UcxNative", 2},
                                                                        {"SEQ", "TwoAgents", 4},
                                                                        {"PAR", "SharedMemory", 2},
                                                                        {"PAR", "Tcp", 2}}),
                         [](const auto& test) {
                           return concat(std::get<0>(test.param), '_', std::get<1>(test.param),
                                         std::get<2>(test.param));
                         });

const std::string kExScenes = gasnetex_program("scenes");

TEST(GasnetEx, ACallThatHasACodeReturnsItAndPrintsTheReason) {
  const Result result = run_job(2, {kExScenes, "codes"});
  EXPECT_THAT(result, exits(0));
  for (const auto& [mistake, code, reason] : std::initializer_list<std::array<const char*, 3>>{
           {"second init", "NOT_INIT", "gex_Client_Init: .* a second time"},
           {"second attach", "BAD_ARG", "gex_Segment_Attach: .* endpoint 0 has a segment already"},
           {"device kind", "BAD_ARG", "gex_MK_Create: .* no memory kind but GEX_MK_HOST"},
           {"no kind", "BAD_ARG", "the kind must be GEX_MK_HOST"},
           {"empty segment", "BAD_ARG", "cannot have 0 bytes"},
           {"huge segment", "BAD_ARG", "more than the .* of gasnet_getMaxLocalSegmentSize"},
           {"second bind", "BAD_ARG", "gex_EP_BindSegment: .* endpoint 0 has a segment already"},
           {"no capability", "BAD_ARG", "0 is no set of capabilities"},
           {"many endpoints", "RESOURCE", "has 64 endpoints, which is the limit"},
           {"reserved index", "BAD_ARG", "index 127 is reserved"},
           {"index twice", "BAD_ARG", "index 200 is taken twice"},
           {"no shape", "BAD_ARG", "needs one of GEX_FLAG_AM_SHORT"},
           {"many arguments", "BAD_ARG", "has 17 arguments"}}) {
    EXPECT_THAT(result.out, HasSubstr(concat(mistake, ": GASNET_ERR_", code, '\n')));
    EXPECT_THAT(result.err, ContainsRegex(reason));
  }
  EXPECT_THAT(result.out, HasSubstr("unsaid: GASNET_ERR_BAD_ARG"));
  EXPECT_THAT(result.err, Not(HasSubstr("index 99")));
}

TEST(GasnetEx, OtherMistakesAbortTheJob) {
  for (const auto& [mistake, reason] : std::initializer_list<std::array<const char*, 2>>{
           {"before_init", "gex_System_QueryJobRank: .*before"},
           {"put_outside", "gex_RMA_PutBlocking: rank 1 .* 8 bytes at .* outside node 0's segment"},
           {"no_rank", "gex_RMA_GetNBI: .* no rank 2"},
           {"no_team", "gex_RMA_GetNB: .* team"},
           {"unbound", "gex_RMA_GetBlocking: .* node 0"},
           {"offsets", "SEG_OFFSET flags are not supported"},
           {"group_for_event", "gex_RMA_PutNB: .* lc_opt must be"},
           {"wide_value", "a value has 9 bytes"},
           {"no_op", "GEX_EVENT_NO_OP, so its operation was never started"},
           {"no_region", "outside an access region"},
           {"wait_in_region", "gex_NBI_Wait: .* inside an access region"},
           {"stride_before", "gex_VIS_StridedPutBlocking: .* outside node 0's segment"},
           {"told_get", "only a put takes one"},
           {"big_medium", "gex_AM_RequestMedium: .* 65537 bytes"},
           {"deferred", "gex_AM_RequestMedium: .* lc_opt must be"},
           {"put_in_handler", "gex_RMA_PutBlocking: .* inside a handler"},
           {"nested_prepare",
            "gex_AM_PrepareRequestMedium: .* between a Prepare call and its Commit"},
           {"put_while_prepared", "gex_RMA_PutBlocking: .*Prepare"},
           {"commit_more", "has 9 bytes and 0 arguments, and was prepared for up to 8"},
           {"commit_long", "the descriptor is for a medium request"},
           {"least_over_most", "least_payload is 9"},
           {"float_xor", "GEX_OP_FXOR is no atomic operation on GEX_DT_DBL"},
           {"other_operation", "GEX_OP_FSUB is not one of its domain's operations, GEX_OP_FADD"},
           {"other_type", "for GEX_DT_I64, and its domain for GEX_DT_U64"},
           {"unaligned", "not aligned to the 8 bytes of GEX_DT_U64"},
           {"no_result", "result_p is null"},
           {"atomic_outside", "gex_AD_OpNB: .* outside node 0's segment"},
           {"outside_team", "node 0 is not in the domain's team"},
           {"destroy_world", "the primordial team lasts"},
           {"destroy_attached", "the attached segment lasts"},
           {"negative_color", "the color is -1"},
           {"member_twice", "two endpoints of node 1"},
           {"pair_barrier", "gex_Coll_BarrierNB: .* pair"},
           {"no_root", "gex_Coll_BroadcastNB: .* 2"},
           {"wrong_size", "dt_sz is 4, and GEX_DT_DBL has 8 bytes"},
           {"no_reduction", "GEX_OP_XOR is no reduction of GEX_DT_DBL"},
           {"no_function", "user_op is null"}}) {
    EXPECT_THAT(run_job(2, {kExScenes, mistake}), fails(128 + SIGABRT, reason)) << mistake;
  }
}

TEST(GasnetEx, AMessageThatFitsNoHandlerEndsTheJob) {
  EXPECT_THAT(run_job(2, {kExScenes, "wrong_shape"}),
              fails(1, "a short request with 1 arguments, and its_name is registered for .* 0"));
  EXPECT_THAT(run_job(2, {kExScenes, "no_handler"}),
              fails(1, "no handler with index 200 at endpoint 2"));
}

TEST(GasnetEx, APutToADestroyedSegmentAbortsItsSender) {
  for (const std::string transport : {"auto", "tcp"}) {
    EXPECT_THAT(run_job(2, {kExScenes, "destroyed"}, {{"FARSIDE_TRANSPORT=" + transport}}),
                fails(128 + SIGABRT,
                      "gex_RMA_PutBlocking: rank 0 .* has deregistered\n.*rank 1 .* killed"));
  }
}

TEST(GasnetEx, ImmediateRequestsAreRefusedWhileTheTargetDoesNotPoll) {
  for (const std::string transport : {"auto", "tcp"}) {
    // Those in the middle are on both sides of what a ring takes.
    for (const int bytes : {0, 8, 1024, 1056, 1064, 1072, 1080, 1088, 1096, 65536}) {
      const TempFolder folder;
      EXPECT_THAT(run_job(2, {"env", "-C", folder.path(), kExScenes, "full", concat(bytes)},
                          {{"FARSIDE_TRANSPORT=" + transport}}),
                  shows("refused after [1-9]"));
    }
  }
}

TEST(GasnetEx, InlinedPutsAreInTheMetrics) {
  const FreePort metrics;
  Process job(launch(2) + Command{kExScenes, "hang"}, {{"FARSIDE_METRICS=" + metrics.address()}});
  ASSERT_TRUE(job.prints("is ready", 2));
  const auto counted = ContainsRegex("farside_operations_total\\{[^\n]*\"put\"[^\n]* 5\n");
  EXPECT_TRUE(eventually([&] { return testing::Value(metrics.http_get(), counted); }))
      << metrics.http_get();
}

TEST(GasnetEx, WhyNamesTheRankThatABarrierWaitsForAndWhereThatOnePolls) {
  for (const auto& [scene, waiting] :
       {std::pair("hang",
                  "rank 0 has waited .* in gex_Event_Wait, called by .* at scenes.c:[0-9]+.* "
                  "non-blocking barrier 1\\); rank 1 .* has not arrived"),
        {"hang_in_runtime",
         "rank 0 .* in prif_sync_all, called by .* at scenes.c:[0-9]+\n.*"
         "rank 0 has started a barrier or other collective that rank 1 has not"}}) {
    const std::string name = concat(scene, '-', getpid());
    Process job(launch(2) + Command{kExScenes, scene}, {{"FARSIDE_JOB=" + name}});
    ASSERT_TRUE(job.prints("is ready", 2));
    const auto explained = AllOf(
        ContainsRegex(waiting),
        ContainsRegex("rank 1 .*polling, with no message to handle, in gasnet_AMPoll, called by"));
    EXPECT_TRUE(eventually([&] {
      return testing::Value(run(cli({"why", name})).out, explained);
    })) << run(cli({"why", name}));
  }
}

}  // namespace
}  // namespace farside::test
