// Uses what the API has for a runtime that is built on Farside, in the way that its argument names.

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <farside/farside.hpp>
#include <string_view>
#include <thread>

namespace {

using namespace farside;

int pauses = 0;

long times_asleep() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

void step_through_waits() {
  Job job = join({.while_waiting = [] { ++pauses; }});
  for (const WaitMode mode : {WaitMode::kSpin, WaitMode::kSleep}) {
    job.set_wait_mode(mode);
    Waiter().step();
    std::printf("%d pauses\n", pauses);
  }

  // Never ends unless the steps add up to one wait, which sleeps.
  job.set_wait_mode(WaitMode::kAdaptive);
  const long before = times_asleep();
  for (Waiter waiter; times_asleep() < before + 3;) waiter.step();

  bool handled = false;
  job.define("note", [&](int /*from*/) { handled = true; }).send(0);
  Waiter().step();
  std::printf("handled: %d\n", handled ? 1 : 0);
  job.finish();
}

void show_immediacy() {
  Job job = join();
  const Segment<int> words = job.allocate<int>(1);
  int word = 0;
  const Request request = job.get_async(words.at(1 - job.rank()), {&word, 1});
  request.wait();
  std::printf("immediate: %d\n", request.was_immediate() ? 1 : 0);
  job.finish();
}

void outlive_job() {
  static std::atomic<bool> thrown = false;
  const Job job = join({.on_end = [](const Ending& ending) {
    while (!thrown) std::this_thread::yield();
    std::printf("rank %d gave code %d\n", ending.rank.value_or(-1), ending.exit_code);
  }});
  try {
    if (job.rank() == 1) job.exit(6);
    job.barrier();
  } catch (const Error& error) {
    thrown = error.code() == ErrorCode::kJobFailed;
  }
  pause();
}

void join_by_bootstrap(int rank) {
  Job job = join({.bootstrap = Bootstrap{rank, {0}, [](std::span<std::byte>, int) {}}});
  std::printf("%s has %d rank\n", job.name().c_str(), job.size());
  job.finish();
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string_view way = argv[1];
  if (way == "steps") step_through_waits();
  if (way == "immediacy") show_immediacy();
  if (way == "on_end") outlive_job();
  if (way == "bootstrap") join_by_bootstrap(0);
  if (way == "bad_bootstrap") join_by_bootstrap(1);
}
