#include "agent/stack_request.hpp"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/mapping.hpp"
#include "base/text.hpp"
#include "bootstrap/spawn.hpp"
#include "farside/v1/bootstrap.pb.h"

namespace farside::services {
namespace {

bool has_process(const v1::RankState& rank) {
  return rank.pid() != 0 && rank.activity() != v1::ACTIVITY_GONE &&
         rank.activity() != v1::ACTIVITY_FINISHED && rank.activity() != v1::ACTIVITY_NOT_JOINED;
}

}  // namespace

StackRequest::StackRequest(EventLoop& loop, std::vector<v1::RankState> ranks, Done done)
    : ranks_(std::move(ranks)),
      done_(std::move(done)),
      results_(make_memfd("farside-stacks", 0)),
      deadline_(loop) {
  std::vector<std::string> command{std::filesystem::read_symlink("/proc/self/exe"), "stacks"};
  for (const v1::RankState& rank : ranks_) {
    if (has_process(rank)) command.push_back(concat(rank.pid()));
  }
  const pid_t pid = bootstrap::spawn_service(command, results_, {}, "read the ranks' stacks");
  process_ = Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (process_) exit_.emplace(loop, process_.get(), [this] { conclude(); });
  // Before the control service gives up on this host.
  deadline_.start(std::chrono::seconds(20), [this] { conclude(); });
}

StackRequest::~StackRequest() {
  syscall(SYS_pidfd_send_signal, process_.get(), SIGKILL, nullptr, 0);
  siginfo_t ending{};
  waitid(P_PIDFD, process_.get(), &ending, WEXITED);
}

void StackRequest::conclude() {
  exit_.reset();
  deadline_.cancel();
  std::string bytes(file_size(results_), '\0');
  bytes.resize(std::max<ssize_t>(0, pread(results_.get(), bytes.data(), bytes.size(), 0)));
  v1::Report results;
  results.ParseFromString(bytes);
  for (const v1::RankState& result : results.ranks()) {
    const auto rank = std::ranges::find(ranks_, result.pid(), &v1::RankState::pid);
    if (rank != ranks_.end()) *rank->mutable_stacks() = result.stacks();
  }
  const Done done = std::move(done_);
  done(std::move(ranks_));
}

}  // namespace farside::services
