#pragma once

#include <google/protobuf/util/json_util.h>

#include <csignal>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <thread>

#include "base/failure.hpp"
#include "support/hosts.hpp"
#include "support/jobs.hpp"
#include "support/matchers.hpp"
#include "support/temp_folder.hpp"

// What the tests of this folder have in common.
namespace farside::test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// With STATED_BOUNDS set, the tests use the defaults and the lengths that the manual states, and
/// hold each fault to its stated bound. That takes minutes, and an idle machine.
inline bool stated_bounds() { return std::getenv("STATED_BOUNDS") != nullptr; }

/// Without STATED_BOUNDS this allows for a loaded machine, but not for the timeouts that are the
/// last resort.
inline void expect_within(Clock::duration bound, Clock::time_point start) {
  const Clock::duration taken = Clock::now() - start;
  if (stated_bounds()) std::cout << "took " << taken / 1ms << " ms\n";
  EXPECT_LT(taken / 1ms, (bound + (stated_bounds() ? 0s : 3s)) / 1ms);
}

/// The process of a rank that has said `ready`.
inline pid_t pid_of(Process& launcher, int rank) {
  const std::string label = concat(rank, " ready ");
  if (!launcher.prints(label)) fail(ErrorCode::kSystem, "no rank ", rank, ": ", launcher.err());
  const std::string out = launcher.out();
  return std::stoi(out.substr(out.find(label) + label.size()));
}

template <class Message>
Message from_json(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(text, &message).ok()) << text;
  return message;
}

/// Fetches a page with nothing but Python's own library.
inline Command fetch(const std::string& url) {
  return {"python3", "-c",
          "import sys, urllib.request as web\n"
          "print(web.build_opener(web.ProxyHandler({})).open(sys.argv[1]).read().decode())",
          url};
}

/// Runs `command` until its result matches, and returns the last one.
inline Result once(const Command& command, const testing::Matcher<Result>& wanted,
                   const ProcessOptions& options = {}) {
  Result last;
  const auto holds = [&] { return wanted.Matches(last = run(command, options)); };
  EXPECT_TRUE(eventually(holds, 20s)) << testing::DescribeMatcher<Result>(wanted) << '\n' << last;
  return last;
}

/// A control service on loopback, and the job "test" under it.
class WithService : public testing::Test {
 protected:
  [[nodiscard]] Command admin(const Command& arguments) const {
    return cli(arguments) + Command{"--control", port.address()};
  }
  [[nodiscard]] Command job_named(const std::string& name, int ranks = 1) const {
    return launch(ranks, {"--control", port.address(), "--job", name});
  }

  /// Two launchers of `ranks` ranks each.
  void start(const std::string& steps, int ranks = 2, const ProcessOptions& options = {}) {
    if (!control) control.emplace(port);
    for (int index = 0; index < 2; ++index) {
      launchers.emplace_back(
          host_of(port, index, 2, ranks) + Command{"--bind", "none"} + puppet(steps), options);
    }
  }

  [[nodiscard]] std::string await(const std::string& file) const {
    return " await=" + folder.file(file) + ' ';
  }

  TempFolder folder;
  FreePort port;
  std::optional<ControlService> control;
  std::deque<Process> launchers;
};

/// Hosts in network namespaces, with a control service on their switch.
class OnHosts : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto obstacle = Hosts::obstacle()) GTEST_SKIP() << *obstacle;
  }

  void build(int count) {
    hosts.emplace(host_count = count);
    start_control();
  }

  void start_control() {
    control.emplace(hosts->on_switch() + cli({"control", "--listen", address}));
    ASSERT_TRUE(control->prints("listening on")) << control->err();
  }

  [[nodiscard]] Command launcher_on(int host, int ranks = 2) const {
    return hosts->on(host) +
           cli({"run", "--hosts", concat(host_count), "--host-index", concat(host), "--control",
                address, "--job", "test", "--bind", "none", "-n", concat(ranks)});
  }

  /// Two ranks on each host.
  void start(const std::string& steps, const Command& flags = {}) {
    for (int host = 0; host < host_count; ++host) {
      launchers.emplace_back(launcher_on(host) + flags + puppet(steps),
                             ProcessOptions{.deadline = 3min});
    }
  }

  /// Waits until every rank has printed `text`.
  [[nodiscard]] testing::AssertionResult all_say(const std::string& text) {
    for (Process& launcher : launchers) {
      if (!launcher.prints(text, 2)) return testing::AssertionFailure() << launcher.wait();
    }
    return testing::AssertionSuccess();
  }

  [[nodiscard]] Command admin(const Command& arguments) const {
    return hosts->on_switch() + cli(arguments) + Command{"--control", address};
  }

  [[nodiscard]] std::string await(const std::string& file) const {
    return " await=" + folder.file(file) + ' ';
  }

  static std::chrono::seconds host_timeout() { return stated_bounds() ? 10s : 2s; }
  static Command short_timeout() {
    return stated_bounds() ? Command{} : Command{"--host-timeout", "2s"};
  }

  std::string address = concat(Hosts::kSwitchAddress, ":7400");
  TempFolder folder;
  int host_count = 0;
  std::optional<Hosts> hosts;
  std::optional<Process> control;
  std::deque<Process> launchers;
};

}  // namespace farside::test
