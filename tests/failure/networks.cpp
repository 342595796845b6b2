// Names that only NSS knows, and networks without IPv4.

#include "scene.hpp"

namespace farside::test {
namespace {

using NodeNames = OnHosts;

TEST_F(NodeNames, ThatOnlyNssKnowsResolve) {
  hosts.emplace(1);
  ASSERT_THAT(run(hosts->on(0) + Command{"mount", "--bind", folder.write("nss", "hosts: fake\n"),
                                         "/etc/nsswitch.conf"}),
              exits(0));
  const Command there = hosts->on(0) + Command{"LD_LIBRARY_PATH=" FAKE_NSS_FOLDER};
  control.emplace(there + cli({"control", "--listen", "only-in-nss:7400"}));
  ASSERT_TRUE(control->prints("listening on")) << control->err();
  const Command flags{"--control", "only-in-nss:7400"};
  EXPECT_THAT(run(there + launch(1, flags + Command{"--join-timeout", "20s"}) +
                  shell("echo resolver=$GRPC_DNS_RESOLVER; exec \"$@\"") + Command{"sh"} +
                  puppet("join finish")),
              shows("^resolver=\n$"));
  EXPECT_THAT(run(there + cli({"jobs", "--all"}) + flags), shows("finished"));
}

class OnlyIpv6 : public OnHosts {
 protected:
  void SetUp() override {
    OnHosts::SetUp();
    if (IsSkipped()) return;
    if (access("/proc/net/if_inet6", F_OK) != 0) GTEST_SKIP() << "this kernel has no IPv6";
    hosts.emplace(host_count = 2);
    renumber(hosts->on_switch(), "switch", "fd09::fe");
    renumber(hosts->on(0), "eth0", "fd09::1");
    renumber(hosts->on(1), "eth0", "fd09::2");
  }

  static void renumber(const Command& place, const std::string& device, const std::string& number) {
    ASSERT_THAT(
        run(place + shell(concat("PATH=$PATH:/usr/sbin:/sbin; ip -4 address flush dev ", device,
                                 " && ip address add ", number, "/64 nodad dev ", device))),
        exits(0));
  }

  void run_job_and(const Command& flags, const std::function<void()>& look) {
    start("join setup rounds=2 ready" + await("go") + "rounds=1 finish",
          Command{"--metrics", "0.0.0.0:9402"} + flags);
    ASSERT_TRUE(all_say("ready"));
    look();
    folder.write("go", "");
    for (Process& launcher : launchers) EXPECT_THAT(launcher.wait(), fails(0, "^$"));
  }
};

// The flags are those of the charts.
TEST_F(OnlyIpv6, AJobRunsUnderTheServicesAndIsScraped) {
  address = "[fd09::fe]:7400";
  control.emplace(hosts->on_switch() +
                  cli({"control", "--listen", "0.0.0.0:7400", "--metrics", "0.0.0.0:9400"}));
  Process gateway(hosts->on(0) + cli({"gateway", "--listen", "0.0.0.0:7401", "--metrics",
                                      "0.0.0.0:9401", "--control", address}));
  ASSERT_TRUE(control->prints("listening on") && gateway.prints("listening on"));
  run_job_and({}, [&] {
    once(hosts->on(0) + fetch("http://[fd09::fe]:9400/targets"),
         AllOf(shows(R"("\[fd09::1\]:9402")"), shows(R"("\[fd09::2\]:9402")")));
    EXPECT_THAT(run(hosts->on_switch() + fetch("http://[fd09::2]:9402/metrics")),
                shows(R"(farside_operations_total[^}]*transport="tcp"[^}]*\} [1-9])"));
    EXPECT_THAT(run(hosts->on_switch() + fetch("http://[fd09::1]:9401/metrics")),
                shows("role=\"gateway\""));
    once(admin({"ls", "test"}), exits(0));
  });
}

TEST_F(OnlyIpv6, AJobRunsWithItsOwnService) {
  address = "[fd09::1]:7400";
  run_job_and({"--embed-control"}, [&] {
    EXPECT_THAT(run(admin({"status", "test"})), shows("node1"));
  });
}

using Targets = OnHosts;

TEST_F(Targets, AreWhereAgentsCallFromAsTheScraperReachesThem) {
  hosts.emplace(host_count = 1);
  control.emplace(hosts->on_switch() +
                  cli({"control", "--listen", "0.0.0.0:7400", "--metrics", "0.0.0.0:9400"}));
  ASSERT_TRUE(control->prints("listening on"));
  const auto start_on = [&](const Command& place, const char* service, const char* metrics) {
    // The barrier is answered after the service has read the agent's offer.
    launchers.emplace_back(place + launch(1, {"--control", service, "--metrics", metrics}) +
                           puppet("join meet=a,60000 ready idle"));
    ASSERT_TRUE(launchers.back().prints("ready")) << launchers.back().err();
  };
  start_on(hosts->on(0), address.c_str(), "0.0.0.0:9411");
  start_on(hosts->on(0), address.c_str(), "127.0.0.1:9412");
  start_on(hosts->on_switch(), "127.0.0.1:7400", "0.0.0.0:9413");
  EXPECT_THAT(run(hosts->on(0) + fetch("http://10.9.0.254:9400/targets")),
              AllOf(shows("\"10.9.0.1:9411\""), shows("\"10.9.0.254:9413\""), Not(shows("9412"))));
}

}  // namespace
}  // namespace farside::test
