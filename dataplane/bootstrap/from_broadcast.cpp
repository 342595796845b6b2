#include "bootstrap/from_broadcast.hpp"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <set>
#include <sstream>

#include "base/failure.hpp"
#include "base/interfaces.hpp"
#include "base/random.hpp"
#include "base/settings.hpp"
#include "base/socket.hpp"
#include "bootstrap/agent_socket.hpp"
#include "bootstrap/messages.hpp"
#include "crypto/crypto.hpp"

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

/// 256 random bits as digits.
std::string random_token() {
  return concat(random_key(), '-', random_key(), '-', random_key(), '-', random_key());
}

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
    const addrinfo* best = found.get();
    while (best->ai_next != nullptr && is_link_local(number_of(best->ai_addr)))
      best = best->ai_next;
    std::string address = spell(best->ai_addr, best->ai_addrlen);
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

/// What rank 0 tells each host's agent.
struct Orders {
  std::string job, launch, control, token;

  [[nodiscard]] std::string pack() const {
    return concat(job, '\0', launch, '\0', control, '\0', token);
  }
  static Orders unpack(const std::string& packed) {
    Orders orders;
    std::istringstream text(packed);
    for (std::string* field : {&orders.job, &orders.launch, &orders.control, &orders.token}) {
      std::getline(text, *field, '\0');
    }
    return orders;
  }
};

/// Collective: gives rank `to` the `text` of rank 0. MPI's broadcast crosses the network in the
/// clear, so the two run a handshake over it. They share no secret yet: this hides the text from
/// whoever listens, but not from whoever can change what MPI sends.
std::string tell_in_secret(const Bootstrap& bootstrap, int to, std::string text) {
  const auto bytes = [](const std::string& some) { return std::as_bytes(std::span(some)); };
  std::unique_ptr<Handshake> handshake;
  const std::string hello = told_by(bootstrap, 0, [&] {
    return (handshake = crypto_library().client("farside launch", {}))->advance({});
  });
  const std::string answer = told_by(bootstrap, to, [&] {
    handshake = crypto_library().server([](std::string_view) { return Secret{}; });
    return handshake->advance(bytes(hello));
  });
  const std::string last = told_by(bootstrap, 0, [&] { return handshake->advance(bytes(answer)); });
  const std::string sealed = told_by(bootstrap, 0, [&] {
    std::string result(text.size() + Aead::kTagBytes, '\0');
    crypto_library()
        .aead(handshake->sending_secret())
        ->seal(0, {}, bytes(text), {}, reinterpret_cast<std::byte*>(result.data()));
    return result;
  });
  if (bootstrap.rank != to) return text;
  handshake->advance(bytes(last));
  text.resize(sealed.size() - std::min(sealed.size(), Aead::kTagBytes));
  if (!crypto_library()
           .aead(handshake->receiving_secret())
           ->open(0, {}, bytes(sealed), reinterpret_cast<std::byte*>(text.data()))) {
    fail(ErrorCode::kDenied, "the job's token was changed on its way from rank 0");
  }
  return text;
}

/// The lowest rank of each host.
std::vector<int> first_ranks(const std::vector<int>& hosts) {
  std::vector<int> ranks;
  std::set<int> seen;
  for (int rank = 0; rank < std::ssize(hosts); ++rank) {
    if (seen.insert(hosts[rank]).second) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace

LaunchInfo agree_on_launch_info(const Bootstrap& bootstrap) {
  check(bootstrap);
  const std::vector<int> starters = first_ranks(bootstrap.hosts);
  LaunchInfo info{.rank = bootstrap.rank,
                  .size = static_cast<int>(bootstrap.hosts.size()),
                  .starter = LaunchInfo::Starter::kFirstRank};
  info.socket =
      concat("farside-", geteuid(), '-',
             told_by(bootstrap, 0, [] { return concat(random_key(), '-', random_key()); }), '-',
             bootstrap.hosts[bootstrap.rank]);
  // Each of these ranks is the root of a broadcast below, so its neighbours find it listening.
  if (std::binary_search(starters.begin(), starters.end(), info.rank)) {
    info.listener = listen_as_agent(info.socket);
  }

  Orders orders;
  const bool embeds =
      told_by(bootstrap, 0, [&] {
        orders = {text_setting("FARSIDE_JOB").value_or(default_job_name(program_invocation_name)),
                  launch_name(info.size), text_setting("FARSIDE_CONTROL").value_or(""),
                  text_setting("FARSIDE_TOKEN").value_or("")};
        return orders.control.empty() ? "embeds" : "";
      }) == "embeds";
  if (embeds && starters.size() > 1) {
    orders.control = choose_address(bootstrap, starters[1], info.held_port);
    // The hosts need not share the home folder that has the user's own token.
    if (orders.token.empty() && !text_setting("FARSIDE_TOKEN_FILE")) orders.token = random_token();
  }
  std::string packed = orders.pack();
  for (const int rank : std::span(starters).subspan(1)) {
    packed = tell_in_secret(bootstrap, rank, std::move(packed));
  }
  orders = Orders::unpack(packed);

  info.job = orders.job;
  if (!orders.launch.empty()) info.agent_flags.push_back("--launch=" + orders.launch);
  if (embeds && starters.size() > 1 && info.rank == 0) {
    info.agent_variables.push_back("FARSIDE_LISTEN=" + std::exchange(orders.control, ""));
  }
  info.agent_variables.push_back("FARSIDE_CONTROL=" + orders.control);
  if (!orders.token.empty()) info.agent_variables.push_back("FARSIDE_TOKEN=" + orders.token);
  return info;
}

}  // namespace farside::bootstrap
