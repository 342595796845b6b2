// survivor [--threads] SCENE [ARGUMENT...]

#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "scenes.hpp"

namespace survivor {

std::vector<int> Stage::ranks_on(int host) const {
  std::vector<int> ranks;
  for (int rank = 0; rank < job.size(); ++rank) {
    if (job.host_of(rank) == host) ranks.push_back(rank);
  }
  return ranks;
}

void check(bool holds, const std::string& note, int line) {
  if (holds) return;
  core::joined_job().report_failure("WRONG at line " + std::to_string(line) + ' ' + note);
  std::_Exit(1);
}

Error failure_of(ErrorCode code, const std::function<void()>& call, int line) {
  try {
    call();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kJobFailed) throw;
    check(error.code() == code, error.what(), line);
    return error;
  }
  check(false, "no error", line);
  std::abort();
}

void say(const std::string& text) {
  std::printf("rank %d: %s\n", core::joined_job().rank(), text.c_str());
  std::fflush(stdout);
}

void await_file(const std::string& path) {
  while (access(path.c_str(), F_OK) != 0) usleep(2000);
}

void die() {
  std::raise(SIGKILL);
  std::abort();
}

void await_losses(const Job& job, std::size_t ranks) {
  for (Waiter waiter; job.acknowledge_losses().size() < ranks;) waiter.step();
}

}  // namespace survivor

int main(int argc, char** argv) {
  using namespace survivor;
  std::vector<std::string> words(argv + 1, argv + argc);
  const bool threads = std::erase(words, "--threads") != 0;
  Scenes scenes;
  add_loss_scenes(scenes);
  add_checkpoint_scenes(scenes);
  Job job = join({.threads = threads ? Threads::kMultiple : Threads::kSingle, .survive = true});
  const int rank = job.rank();
  scenes.at(words.at(0))({job, {words.begin() + 1, words.end()}});
  job.finish();
  std::printf("rank %d: passed\n", rank);
}
