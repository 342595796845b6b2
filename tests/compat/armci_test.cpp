#include <filesystem>
#include <tuple>

#include "base/settings.hpp"
#include "base/text.hpp"
#include "support/jobs.hpp"
#include "support/matchers.hpp"
#include "support/temp_folder.hpp"

namespace farside::test {
namespace {

/// Runs programs that were built for one MPI, which keeps to loopback.
class UnderMpi : public testing::Test {
 protected:
  virtual std::string mpi() const = 0;

  [[nodiscard]] std::string program(const std::string& name) const {
    return concat(text_setting("COMPAT_PROGRAMS").value_or(PROGRAMS), '/', name, '_', mpi());
  }
  [[nodiscard]] bool has(const std::string& name) const {
    return std::filesystem::exists(program(name));
  }

  void SetUp() override {
    if (!has("armci_suite")) GTEST_SKIP() << mpi() << " is not installed";
  }

  [[nodiscard]] Command mpirun(int ranks) const {
    const Command start = mpi() == "mpich"
                              ? Command{MPIRUN_mpich, "-hosts", "127.0.0.1", "-iface", "lo"}
                              : Command{MPIRUN_openmpi,
                                        "--allow-run-as-root",
                                        "--oversubscribe",
                                        "--bind-to",
                                        "none",
                                        "--mca",
                                        "oob_tcp_if_include",
                                        "lo",
                                        "--mca",
                                        "pml",
                                        "ob1",
                                        "--mca",
                                        "btl",
                                        "self,vader"};
    return start + Command{"-n", concat(ranks)};
  }
};

using MpiTransportRanks = std::tuple<std::string, std::string, int>;

class ArmciJob : public UnderMpi, public testing::WithParamInterface<MpiTransportRanks> {
 protected:
  std::string mpi() const override { return std::get<0>(GetParam()); }

  void expect_to_pass(const std::string& name) const {
    const auto& [unused, transport, ranks] = GetParam();
    ProcessOptions options{.variables = variables_of_layout(transport),
                           .deadline = std::chrono::minutes(2)};
    if (transport == "TwoHosts") {
      // MPICH then reports its even and its odd ranks as two hosts.
      options.variables = {"MPIR_CVAR_ODD_EVEN_CLIQUES=1", "FARSIDE_LISTEN=127.0.0.1:0"};
    }
    const Result result = run(mpirun(ranks) + Command{program(name)}, options);
    EXPECT_THAT(result, exits(0));
    EXPECT_EQ(occurrences(result.out, " passed"), static_cast<std::size_t>(ranks)) << result;
    EXPECT_THAT(result.err, Not(HasSubstr("farside")));
  }
};

std::string name_of(const testing::TestParamInfo<MpiTransportRanks>& test) {
  return concat(std::get<0>(test.param), '_', std::get<1>(test.param), std::get<2>(test.param));
}

using ArmciSuite = ArmciJob;
TEST_P(ArmciSuite, Passes) { expect_to_pass("armci_suite"); }
INSTANTIATE_TEST_SUITE_P(, ArmciSuite,
                         testing::ValuesIn(std::vector<MpiTransportRanks>{
                             {"openmpi", "SharedMemory", 1},
                             {"openmpi", "SharedMemory", 4},
                             {"openmpi", "Tcp", 3},
                             {"openmpi", "UcxNative", 2},
                             {"mpich", "SharedMemory", 2},
                             {"mpich", "Ucx", 2},
                             {"mpich", "TwoHosts", 3}}),
                         name_of);

using ArmciMpiHeaders = ArmciJob;
TEST_P(ArmciMpiHeaders, ServeAsWell) {
  if (!has("armci_relinked")) GTEST_SKIP() << "libarmci-mpi-dev is not installed";
  expect_to_pass("armci_relinked");
}
INSTANTIATE_TEST_SUITE_P(, ArmciMpiHeaders,
                         testing::ValuesIn(std::vector<MpiTransportRanks>{
                             {"openmpi", "Tcp", 2}, {"mpich", "SharedMemory", 2}}),
                         name_of);

using GlobalArrays = ArmciJob;
TEST_P(GlobalArrays, GiveTheRightAnswers) {
  if (!has("global_arrays")) GTEST_SKIP() << "Debian's Global Arrays or ScaLAPACK is not installed";
  expect_to_pass("global_arrays");
}
INSTANTIATE_TEST_SUITE_P(, GlobalArrays,
                         testing::ValuesIn(std::vector<MpiTransportRanks>{
                             {"openmpi", "SharedMemory", 1},
                             {"openmpi", "SharedMemory", 2},
                             {"openmpi", "SharedMemory", 3},
                             {"openmpi", "SharedMemory", 4},
                             {"openmpi", "Tcp", 3},
                             {"mpich", "SharedMemory", 1},
                             {"mpich", "SharedMemory", 2},
                             {"mpich", "SharedMemory", 3},
                             {"mpich", "SharedMemory", 4},
                             {"mpich", "Ucx", 2},
                             {"mpich", "TwoHosts", 3}}),
                         name_of);

class Armci : public UnderMpi, public testing::WithParamInterface<std::string> {
 protected:
  std::string mpi() const override { return GetParam(); }

  [[nodiscard]] Command scene(int ranks, const Command& arguments) const {
    return mpirun(ranks) + Command{program("armci_scenes")} + arguments;
  }
};

TEST_P(Armci, PartsOfMpisWorldAreJobsOfTheirOwn) {
  const Result result = run(scene(3, {"halves"}));
  EXPECT_THAT(result, exits(0));
  EXPECT_THAT(
      sorted_lines(result.out),
      ElementsAre("0 is 1 and heard from 2", "1 is 0 and heard from 1", "2 is 0 and heard from 0"));
}

TEST_P(Armci, MpiFinalizeEndsTheJobForAProgramThatDoesNot) {
  const Result result = run(scene(2, {"no_finalize"}));
  EXPECT_THAT(result, exits(0));
  EXPECT_THAT(result.err, Not(HasSubstr("farside")));
}

TEST_P(Armci, ThreadsMayCallAtOnce) {
  for (const std::string transport : {"auto", "tcp"}) {
    for (const char* name : {"threads", "threads_as_in_mpi"}) {
      EXPECT_THAT(run(scene(2, {name}), {{"FARSIDE_TRANSPORT=" + transport}}), exits(0)) << name;
    }
  }
}

TEST_P(Armci, TheJobShowsInJobsAndInMetrics) {
  const TempFolder folder;
  const FreePort metrics;
  const std::string name = concat("armci-", getpid());
  Process job(scene(2, {"await", folder.file("go")}),
              {{"FARSIDE_JOB=" + name, "FARSIDE_METRICS=" + metrics.address()}});
  ASSERT_TRUE(job.prints("heard from", 2)) << job.err();
  EXPECT_THAT(run(cli({"jobs"})), shows(name + " .*running"));
  EXPECT_THAT(metrics.http_get(),
              ContainsRegex("farside_job=\"" + name + "\"[^\n]*\"put\"[^\n]* [1-9]"));
  folder.write("go", "");
  EXPECT_THAT(job.wait(), exits(0));
}

TEST_P(Armci, FinalizesWithMpichOverTcp) {
  EXPECT_THAT(run(mpirun(2) + Command{program("armci_scenes"), "slow_probes"},
                  {{"MPIR_CVAR_NOLOCAL=1", "UCX_TLS=tcp,self", "FARSIDE_LISTEN=127.0.0.1:0"}}),
              exits(0));
}

TEST_P(Armci, WhyNamesTheCallAndItsCaller) {
  if (!has("global_arrays")) GTEST_SKIP() << "Debian's Global Arrays or ScaLAPACK is not installed";
  const TempFolder folder;
  // Some of these leave no frame, and some leave several.
  for (const std::string call : {"GA_Sync", "GA_Dgop", "GA_Brdcst", "NGA_Create"}) {
    const std::string name = concat(call, '-', getpid());
    Process job(mpirun(2) + Command{program("global_arrays"), call, folder.file(call)},
                {{"FARSIDE_JOB=" + name}});
    ASSERT_TRUE(job.prints("ready", 2)) << job.err();
    const auto named = ContainsRegex("rank 1 has waited .* in " + call +
                                     ", called by hold_up.*, from main.* \\(in [a-z_]+ "
                                     ".*\\); rank 0 .* has not arrived");
    EXPECT_TRUE(eventually([&] {
      return testing::Value(run(cli({"why", name})).out, named);
    })) << run(cli({"why", name}));
    folder.write(call, "");
    EXPECT_THAT(job.wait(), exits(0));
  }
}

TEST_P(Armci, AControlServiceOfItsOwnServesToo) {
  const FreePort port;
  ControlService control(port);
  EXPECT_THAT(
      run(scene(2, {"plain"}), {{"FARSIDE_CONTROL=" + port.address(), "FARSIDE_JOB=shared"}}),
      exits(0));
  EXPECT_TRUE(control.prints("job 'shared' attempt 1 ended: finished")) << control.err();
}

TEST_P(Armci, AnErrorAbortsTheMpiJobWithItsCode) {
  EXPECT_THAT(run(scene(2, {"error"})), fails(7, "ARMCI_Error: rank 1 .*out of cheese"));
}

TEST_P(Armci, TheRecordOfAJobNamesTheRankThatCalledArmciError) {
  const FreePort port;
  ControlService control(port);
  EXPECT_THAT(
      run(scene(3, {"error"}), {{"FARSIDE_CONTROL=" + port.address(), "FARSIDE_JOB=cheese"}}),
      exits(7));
  EXPECT_THAT(run(cli({"why", "cheese", "--control", port.address()})),
              shows(R"(failed with code 7.*rank 2 [^)]*\): out of cheese .*in ARMCI_Error)"));
}

TEST_P(Armci, ACrashEndsTheJob) { EXPECT_THAT(run(scene(2, {"crash"})).code, testing::Gt(0)); }

TEST_P(Armci, AMistakeAbortsTheJobAndSaysWhy) {
  for (const auto& [mistake, reason] : std::initializer_list<std::array<const char*, 2>>{
           {"before_mpi", "ARMCI_Init: called before MPI_Init"},
           {"before_init", "ARMCI_AllFence: called before ARMCI_Init"},
           {"huge", "ARMCI_Malloc: .*allocate wants"},
           {"put_outside", "ARMCI_Put: rank 0 .* 16 bytes at .* not inside one allocation"},
           {"use_after_free", "ARMCI_GetValueInt: .* not inside one allocation"},
           {"shrunk", "ARMCI_GetValueInt: .* not inside one allocation"},
           {"no_process", "no process -1"},
           {"negative_size", "a size or count is -4"},
           {"half_element", "12 bytes are no whole number"},
           {"bad_type", "42 is no type"},
           {"no_mutexes", "before ARMCI_Create_mutexes"},
           {"bad_reduction", "'or' is no reduction"},
           {"bad_list", "rank 0 twice"},
           {"error_zero", "out of cheese"}}) {
    // Open MPI takes a second to abort a job, and these do not depend on the MPI.
    if (mpi() == "openmpi" && mistake != std::string("error_zero")) continue;
    EXPECT_THAT(run(scene(1, {mistake})), fails(1, reason));
  }
  EXPECT_THAT(run(scene(2, {"different_frees"})), fails(1, "addresses of different allocations"));
}

INSTANTIATE_TEST_SUITE_P(, Armci, testing::Values("openmpi", "mpich"),
                         [](const auto& test) { return test.param; });

class ArmciOnTwoHosts : public UnderMpi {
 protected:
  std::string mpi() const override { return "mpich"; }
};

TEST_F(ArmciOnTwoHosts, AnAddressThatCannotServeIsRefused) {
  const FreePort taken;
  taken.occupy();
  for (const auto& [address, reason] : std::initializer_list<std::array<std::string, 2>>{
           {"0.0.0.0:0", "other hosts cannot call"},
           {"7000", "not HOST:PORT"},
           {taken.address(), "cannot listen on .* in use"}}) {
    EXPECT_THAT(run(mpirun(2) + Command{program("armci_scenes"), "plain"},
                    {{"MPIR_CVAR_ODD_EVEN_CLIQUES=1", "FARSIDE_LISTEN=" + address}}),
                fails(1, reason));
  }
}

}  // namespace
}  // namespace farside::test
