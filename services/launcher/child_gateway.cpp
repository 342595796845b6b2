#include "launcher/child_gateway.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/failure.hpp"
#include "bootstrap/gathered.hpp"
#include "bootstrap/spawn.hpp"
#include "common/limits.hpp"

namespace farside::services {
namespace {

/// The orders as text, which go in a memfd since they hold secrets.
struct OrderSheet {
  ChildGateway::Orders orders;
  std::string parent, listen, control, verify_clients, token_file;

  std::vector<std::string*> fields() {
    std::vector all{&parent,
                    &listen,
                    &control,
                    &verify_clients,
                    &token_file,
                    &orders.control.authorization,
                    &orders.key_purpose};
    for (Tls* tls : {&orders.tls, &orders.control.tls}) {
      all.insert(all.end(), {&tls->certificate, &tls->key, &tls->authority, &tls->server_name});
    }
    return all;
  }
};

}  // namespace

ChildGateway::~ChildGateway() {
  ask_to_stop();
  if (!ends_within(kStopGrace + std::chrono::seconds(1))) {
    syscall(SYS_pidfd_send_signal, process_.get(), SIGKILL, nullptr, 0);
  }
  reap();
}

void ChildGateway::ask_to_stop() const {
  if (process_) syscall(SYS_pidfd_send_signal, process_.get(), SIGTERM, nullptr, 0);
}

bool ChildGateway::ends_within(Duration limit) const {
  pollfd ended{process_.get(), POLLIN};
  const auto milliseconds = static_cast<int>(limit / std::chrono::milliseconds(1));
  return !process_ || TEMP_FAILURE_RETRY(poll(&ended, 1, milliseconds)) == 1;
}

void ChildGateway::reap() {
  if (!process_) return;
  siginfo_t ending{};
  waitid(P_PIDFD, process_.get(), &ending, WEXITED);
  process_ = Fd();
}

void ChildGateway::start() {
  if (!ends_within({})) return;
  reap();
  OrderSheet sheet{orders_,
                   concat(getpid()),
                   orders_.listen.text(),
                   orders_.control.address.text(),
                   orders_.tls.verify_clients ? "verify" : "",
                   orders_.token_file.value_or("")};
  std::vector<std::string_view> fields;
  for (const std::string* field : sheet.fields()) fields.emplace_back(*field);
  const pid_t pid = bootstrap::spawn_service(
      {std::filesystem::read_symlink("/proc/self/exe"), "gateway", "--child"},
      bootstrap::Gathered::create(fields), {}, "start the gateway");
  process_ = Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
}

ChildGateway::Orders ChildGateway::take_orders() {
  // Keys that are typed at the job's terminal are for the job.
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const bootstrap::Gathered given{Fd(bootstrap::kAgentListenerFd)};
  OrderSheet sheet;
  std::size_t next = 0;
  for (std::string* field : sheet.fields()) *field = next < given.size() ? given[next++] : "";
  if (sheet.parent != concat(getppid())) _exit(0);
  sheet.orders.listen = Address::parse(sheet.listen);
  sheet.orders.control.address = Address::parse(sheet.control);
  sheet.orders.control.tls = sheet.orders.control.tls.trusting_token();
  sheet.orders.tls.verify_clients = !sheet.verify_clients.empty();
  if (!sheet.token_file.empty()) sheet.orders.token_file = sheet.token_file;
  return sheet.orders;
}

}  // namespace farside::services
