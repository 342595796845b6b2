// Ranks for the tests of what ends a job. The argument names the story.

#include <csignal>
#include <cstdio>
#include <farside/farside.hpp>
#include <mutex>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace {

using farside::Job;

void wait_and_tell(Job& job, std::string_view story) {
  job.barrier();
  if (job.rank() == 1 && story == "exit") job.exit(7);
  if (job.rank() == 1 && story == "die") std::raise(SIGKILL);
  if (job.rank() == 1) return job.finish();
  const farside::Ending ending = job.wait_for_end();
  std::printf("%s, code %d, rank %d\n", ending.orderly ? "orderly" : "lost", ending.exit_code,
              ending.rank.value_or(-1));
}

void flood_unread(Job& job, bool awaited) {
  job.name_opcode(5, "bulk");
  if (job.rank() == 1) {
    static_cast<void>(job.receive({.opcode = 4}));
    job.send(0, 5, {}, std::vector<std::byte>(3 << 20));
    job.send(0, 6);
  } else {
    job.send(1, 4);
    std::printf("%zu bytes\n", job.receive({.opcode = awaited ? 5 : 6}).size());
  }
  job.finish();
}

void finish_with_attributes(Job& job) {
  const auto key = job.create_key<int>({.on_delete = [&job](farside::Object /*owner*/, int value) {
    const int sum = job.all_reduce(value, farside::Sum{});
    if (job.rank() == 0) std::printf("%d ", sum);
    if (value > 1) throw std::runtime_error(std::to_string(value));
  }});
  key.set(job.allocate<int>(1), 1);
  key.set(job, 2);
  key.set(job.duplicate(), 3);
  try {
    job.finish();
  } catch (const std::runtime_error& error) {
    if (job.rank() == 0) std::printf("error %s\n", error.what());
  }
}

void fail_under_a_guard(Job& job) {
  const farside::Mutex mutex = job.allocate_mutexes(1).at(job.rank());
  try {
    const std::lock_guard held(mutex);
    job.barrier();
    if (job.rank() == 1) static_cast<void>(job.receive());
    if (job.rank() == 1) std::raise(SIGKILL);
    job.send(1, 1);
    job.barrier();
  } catch (const farside::Error& error) {
    std::printf("caught the failure of rank %d\n", error.rank());
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string_view story = argv[1];
  Job job = farside::join();
  if (story == "kept" || story == "awaited") {
    flood_unread(job, story == "awaited");
  } else if (story == "attributes") {
    finish_with_attributes(job);
  } else if (story == "guard") {
    fail_under_a_guard(job);
  } else if (story == "mismatch") {
    std::vector<int> values(job.rank() + 1);
    job.all_reduce(values, values, farside::Sum{});
  } else if (story == "lonely" || story == "dropped") {
    int value = 0;
    if (story == "dropped" || job.rank() == 0)
      static_cast<void>(job.broadcast_async(value, job.rank()));
    job.finish();
  } else if (story == "unlike") {
    int value = 0;
    static_cast<void>(job.rank() == 0 ? job.broadcast_async(value, 0) : job.barrier_async());
    job.finish();
  } else if (story == "throw") {
    return job.all_reduce(1, [](int, int) -> int { throw std::runtime_error("no sum"); });
  } else {
    wait_and_tell(job, story);
  }
}
