// Jobs on a real Slurm with two nodes, in namespaces of their own.

#include <filesystem>

#include "support/matchers.hpp"

namespace farside::test {
namespace {

class Slurm : public testing::Test {
 protected:
  void SetUp() override {
    if (run({"sh", "-c", "command -v slurmctld && command -v slurmd && command -v munged"}).code !=
        0) {
      GTEST_SKIP() << "slurmctld, slurmd, slurm-client and munge are not installed";
    }
    if (run({"unshare", "-nmpuif", "--mount-proc", "true"}).code != 0) {
      GTEST_SKIP() << "this user cannot make the cluster's namespaces";
    }
  }

  /// Runs a script on the login node, with the build folder as `$1`.
  static Result on_cluster(const std::string& script) {
    // The cluster has no link to the outside, so Farside may choose the device.
    return run(
        {"env", "-u", "UCX_NET_DEVICES", WITH_SLURM, "sh", "-ec", script, "sh", BUILD_FOLDER},
        {.deadline = std::chrono::minutes(2)});
  }
};

TEST_F(Slurm, SrunStartsAJobThatMeetsAtTheSitesControlService) {
  const Result result = on_cluster(R"(
    export FARSIDE_CONTROL=ctl:7400 FARSIDE_TOKEN=the-token-of-this-test
    "$1/bin/farside" control --listen ctl:7400 >&2 &
    srun -N2 -n4 --mpi=none "$1/examples/hello"
    "$1/bin/farside" status slurm-1.0 >&2)");
  EXPECT_THAT(result, exits(0));
  EXPECT_THAT(sorted_lines(result.out), ElementsAre("rank 0 of 4: 206", "rank 1 of 4: 200",
                                                    "rank 2 of 4: 202", "rank 3 of 4: 204"));
  EXPECT_THAT(result.err, HasSubstr("4 ranks on 2 hosts"));
}

// Not with MPICH 4.0, whose own MPI_Finalize can hang between hosts.
TEST_F(Slurm, GlobalArraysRunOnTwoNodesWithNoSetting) {
  if (!std::filesystem::exists(BUILD_FOLDER "/tests/bin/global_arrays_openmpi")) {
    GTEST_SKIP() << "Debian's Global Arrays for Open MPI is not installed";
  }
  const Result result = on_cluster(R"(
    salloc -N2 -n3 mpirun.openmpi --allow-run-as-root --bind-to none --mca pml ob1 \
      sh -c 'hostname; exec "$0"' "$1/tests/bin/global_arrays_openmpi")");
  EXPECT_THAT(result, exits(0));
  EXPECT_THAT(sorted_lines(result.out),
              ElementsAre("0 passed", "1 passed", "2 passed", "n1", testing::_, "n2"));
}

}  // namespace
}  // namespace farside::test
