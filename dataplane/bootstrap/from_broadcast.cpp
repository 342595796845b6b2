#include "bootstrap/from_broadcast.hpp"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "base/failure.hpp"
#include "base/random.hpp"
#include "base/settings.hpp"
#include "base/socket.hpp"
#include "bootstrap/messages.hpp"

namespace farside::bootstrap {
namespace {

/// The text that `root` makes, on every rank. If making it throws, every rank does.
template <class Make>
std::string told_by(const Bootstrap& bootstrap, int root, const Make& make) {
  struct {
    std::uint32_t bytes = 0;
    ErrorCode error{};
  } head;
  std::string text;
  if (bootstrap.rank == root) {
    try {
      text = make();
    } catch (const Error& error) {
      head.error = error.code();
      text = error.what();
    }
    head.bytes = static_cast<std::uint32_t>(text.size());
  }
  bootstrap.broadcast(std::as_writable_bytes(std::span(&head, 1)), root);
  text.resize(head.bytes);
  bootstrap.broadcast(std::as_writable_bytes(std::span(text)), root);
  if (head.error != ErrorCode{}) throw Error(head.error, root, text);
  return text;
}

std::string setting_of_rank_0(const Bootstrap& bootstrap, const char* name) {
  return told_by(bootstrap, 0, [name] { return text_setting(name).value_or(""); });
}

/// 128 random bits as digits.
std::string random_text() { return concat(random_key(), '-', random_key()); }

ResolvedAddress resolve(const std::string& host, const std::string& port) {
  ResolvedAddress found(host, port);
  if (found.get() == nullptr) {
    fail(ErrorCode::kUnreachable, "cannot find rank 0's host as '", printable(host), "', port '",
         printable(port), "': ", found.problem(),
         "; set FARSIDE_LISTEN to a HOST:PORT there that the other hosts reach");
  }
  return found;
}

/// `HOST:PORT` in numbers.
std::string spell(const sockaddr* address, socklen_t length) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(address, length, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return address->sa_family == AF_INET6 ? concat('[', host.data(), "]:", port.data())
                                        : concat(host.data(), ':', port.data());
}

ResolvedAddress resolve(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  if (colon == std::string::npos) {
    fail(ErrorCode::kInvalidArgument, "FARSIDE_LISTEN is '", printable(address),
         "', which is not HOST:PORT");
  }
  const std::size_t bracket = address.starts_with('[') ? 1 : 0;
  return resolve(address.substr(bracket, colon - 2 * bracket), address.substr(colon + 1));
}

/// Binds `holder` to `address` without listening, which keeps the port for the agent: the system
/// hands it to nobody else, yet lets the agent bind it too. Returns the address with its port.
std::string reserve(const std::string& address, Fd& holder) {
  const ResolvedAddress wanted = resolve(address);
  holder = Fd(socket(wanted->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  sockaddr_storage bound{};
  socklen_t length = sizeof bound;
  if (!holder || setsockopt(holder.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(holder.get(), wanted->ai_addr, wanted->ai_addrlen) != 0 ||
      getsockname(holder.get(), reinterpret_cast<sockaddr*>(&bound), &length) != 0) {
    fail_errno(concat("listen on ", address, " for the job's other hosts (FARSIDE_LISTEN)"));
  }
  return spell(reinterpret_cast<sockaddr*>(&bound), length);
}

/// Where the control service of a job on several hosts will listen. `remote_rank` is on another
/// host than rank 0 and looks up that one's name, which at home often means loopback.
std::string choose_address(const Bootstrap& bootstrap, int remote_rank, Fd& holder) {
  const std::string named = told_by(
      bootstrap, 0, [] { return text_setting("FARSIDE_LISTEN").value_or(host_name() + ":0"); });
  const std::string numbered = told_by(bootstrap, remote_rank, [&] {
    const ResolvedAddress found = resolve(named);
    std::string address = spell(found->ai_addr, found->ai_addrlen);
    if (address.starts_with("0.0.0.0:") || address.starts_with("[::]:")) {
      fail(ErrorCode::kInvalidArgument, "FARSIDE_LISTEN is '", printable(named),
           "', which the job's other hosts cannot call; give one address of rank 0's host");
    }
    return address;
  });
  return told_by(bootstrap, 0, [&] { return reserve(numbered, holder); });
}

void check(const Bootstrap& bootstrap) {
  const std::size_t size = bootstrap.hosts.size();
  if (size > kMaxJobSize || static_cast<std::size_t>(bootstrap.rank) >= size ||
      !bootstrap.broadcast) {
    fail(ErrorCode::kInvalidArgument, "a Bootstrap has rank ", bootstrap.rank, " and hosts for ",
         size, " ranks; it needs a rank among those, at most ", kMaxJobSize, ", and a broadcast");
  }
  if (text_setting("FARSIDE_AGENT")) {
    fail(ErrorCode::kMisuse, "this program finds its ranks by itself, as through MPI; start it ",
         "with mpirun or its own launcher, not with farside run");
  }
}

}  // namespace

LaunchInfo agree_on_launch_info(const Bootstrap& bootstrap) {
  check(bootstrap);
  const std::vector<int>& hosts = bootstrap.hosts;
  const int own_host = hosts[bootstrap.rank];
  LaunchInfo info{.rank = bootstrap.rank, .size = static_cast<int>(hosts.size())};
  info.socket =
      concat("farside-", geteuid(), '-', told_by(bootstrap, 0, random_text), '-', own_host);
  info.job = told_by(bootstrap, 0, [] {
    return text_setting("FARSIDE_JOB").value_or(default_job_name(program_invocation_name));
  });

  const std::string launch = told_by(bootstrap, 0, [&] { return launch_name(info.size); });
  if (!launch.empty()) info.agent_flags.push_back("--launch=" + launch);

  std::string control = setting_of_rank_0(bootstrap, "FARSIDE_CONTROL");
  std::string token = setting_of_rank_0(bootstrap, "FARSIDE_TOKEN");
  const auto remote =
      std::find_if(hosts.begin(), hosts.end(), [&](int at) { return at != hosts[0]; });
  if (control.empty() && remote != hosts.end()) {
    control = choose_address(bootstrap, static_cast<int>(remote - hosts.begin()), info.held_port);
    if (own_host == hosts[0]) {
      info.agent_variables.push_back("FARSIDE_LISTEN=" + std::exchange(control, ""));
    }
    // The hosts need not share the home folder that has the user's own token.
    if (token.empty() && setting_of_rank_0(bootstrap, "FARSIDE_TOKEN_FILE").empty()) {
      token = told_by(bootstrap, 0, random_text);
    }
  }
  info.agent_variables.push_back("FARSIDE_CONTROL=" + control);
  if (!token.empty()) info.agent_variables.push_back("FARSIDE_TOKEN=" + token);
  return info;
}

}  // namespace farside::bootstrap
