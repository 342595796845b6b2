#include "support/hosts.hpp"

#include <unistd.h>

#include <filesystem>

#include "base/failure.hpp"
#include "support/jobs.hpp"

namespace farside::test {
namespace {

Command script(const std::string& text) {
  return shell("set -e; PATH=$PATH:/usr/sbin:/sbin; " + text);
}

std::string output_of(const Command& command) {
  const Result result = run(command);
  if (result.code != 0) fail(ErrorCode::kSystem, command.back(), ": ", result.err);
  return result.out;
}

/// Anyone but root first needs a user namespace to be root in.
Command unshare_network() {
  return geteuid() == 0 ? Command{"unshare", "--net"}
                        : Command{"unshare", "--net", "--map-root-user"};
}

Command enter(const Process& holder, const Command& namespaces) {
  return Command{"nsenter", "--target", concat(holder.pid())} + namespaces +
         (geteuid() == 0 ? Command{} : Command{"--user", "--preserve-credentials"});
}

void await(Process& holder) {
  if (!holder.prints("made")) fail(ErrorCode::kSystem, "cannot make a namespace: ", holder.err());
}

}  // namespace

std::optional<std::string> Hosts::obstacle() {
  const Result result = run(
      Command{"env"} + unshare_network() + Command{"--mount"} +
      script("ip link add name b type bridge; ip link add type veth; mount -t sysfs sysfs /sys; "
             "nft add table inet probe"));
  if (result.code == 0) return std::nullopt;
  return "network namespaces cannot be made here: " + result.err;
}

Hosts::Hosts(int count)
    : switch_(unshare_network() +
                  script(concat("ip link set lo up; ip link add name switch type bridge; ",
                                "ip address add ", kSwitchAddress, "/24 dev switch; ",
                                "ip link set switch up; echo made; exec cat")),
              {.keep_input_open = true}) {
  await(switch_);
  for (int host = 0; host < count; ++host) {
    // UCX finds its devices in /sys, which shows the network of whoever has mounted it.
    await(hosts_.emplace_back(
        on_switch() + Command{"unshare", "--net", "--mount", "--uts", "--ipc"} +
            script(concat("hostname node", host, "; mount -t sysfs sysfs /sys; ",
                          "mount -t tmpfs shm /dev/shm; ip link set lo up; ",
                          "ip link add name eth0 type veth peer name port", host, " netns ",
                          switch_.pid(), "; ip address add ", address(host), "/24 dev eth0; ",
                          "ip link set eth0 up; echo made; exec cat")),
        ProcessOptions{.keep_input_open = true}));
    output_of(on_switch() + script(concat("ip link set port", host, " master switch up")));
  }
  // The kernel tells a bridge of a new link up to a second later.
  const Command forwarding = on_switch() + script("bridge link");
  if (!eventually([&] {
        return std::cmp_equal(occurrences(output_of(forwarding), "forwarding"), count);
      })) {
    fail(ErrorCode::kSystem, "the switch does not forward: ", output_of(forwarding));
  }
}

Command Hosts::on(int host) const {
  return enter(hosts_.at(host), {"--net", "--mount", "--uts", "--ipc"}) +
         Command{"env", "-u", "UCX_NET_DEVICES"};
}

Command Hosts::on_switch() const { return enter(switch_, {"--net"}); }

std::string Hosts::address(int host) { return concat("10.9.0.", host + 1); }

void Hosts::lose_packets(int host, int percent) const {
  // A packet that is dropped as it leaves is an error to its sender, so the receivers drop them.
  const auto drop = [&](const Command& place, const std::string& match) {
    output_of(place +
              script(concat("nft 'add table inet loss; ",
                            "add chain inet loss in { type filter hook input priority 0; }; ",
                            "add rule inet loss in ", match,
                            percent < 100 ? concat(" numgen random mod 100 < ", percent) : "",
                            " counter drop'")));
  };
  const std::string from_host = "ip saddr " + address(host);
  drop(on_switch(), from_host);
  for (int other = 0; other < std::ssize(hosts_); ++other) {
    drop(on(other), other == host ? "iifname eth0" : from_host);
  }
}

void Hosts::lose_no_packets() const {
  const Command flush = script("nft flush ruleset");
  output_of(on_switch() + flush);
  for (int host = 0; host < std::ssize(hosts_); ++host) output_of(on(host) + flush);
}

long Hosts::packets_lost(int host) const {
  const std::string rules = output_of(on(host) + script("nft list ruleset"));
  constexpr std::string_view kLabel = "counter packets ";
  return std::stol(rules.substr(rules.find(kLabel) + kLabel.size()));
}

void Hosts::unplug(int host) const { output_of(on(host) + script("ip link set eth0 down")); }

std::vector<pid_t> Hosts::processes(int host) const {
  namespace fs = std::filesystem;
  const pid_t holder = hosts_.at(host).pid();
  const fs::path network = fs::read_symlink(concat("/proc/", holder, "/ns/net"));
  std::vector<pid_t> found;
  for (const fs::path& entry : fs::directory_iterator("/proc")) {
    std::error_code gone;
    if (fs::read_symlink(entry / "ns/net", gone) != network) continue;
    if (const pid_t pid = std::stoi(entry.filename()); pid != holder) found.push_back(pid);
  }
  return found;
}

std::string Hosts::litter(int host) const {
  return output_of(on(host) +
                   script("ls -A /dev/shm; tail -q -n +2 /proc/sysvipc/shm /proc/net/unix"));
}

}  // namespace farside::test
