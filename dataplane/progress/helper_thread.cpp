#include "progress/helper_thread.hpp"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/clock.hpp"
#include "base/process.hpp"
#include "base/service_thread.hpp"

namespace farside {

HelperThread::HelperThread(ProgressEngine& engine, std::function<void()> on_end)
    : engine_(engine),
      on_end_(std::move(on_end)),
      thread_(start_service_thread("the helper thread", [this] { run(); })) {}

HelperThread::~HelperThread() {
  stop_.set(monotonic_ns());
  thread_.join();
}

void HelperThread::run() noexcept {
  pthread_setname_np(pthread_self(), "farside-helper");
  ask_for_short_slices();
  try {
    serve_until_end();
  } catch (const std::exception& error) {
    engine_.agent().ask(bootstrap::Fail{std::string(without_signature(error.what()))});
    flush_and_quit(1);
  }
  if (engine_.agent().ended()) see_process_out();
}

void HelperThread::serve_until_end() {
  AgentClient& agent = engine_.agent();
  Network* network = engine_.network();
  std::array<pollfd, 4> sources{{{stop_.fd(), POLLIN},
                                 {agent.socket(), POLLIN},
                                 {agent.alarm(), POLLIN},
                                 {network == nullptr ? -1 : network->helper_fd(), POLLIN}}};
  auto& [stop, from_agent, alarm, from_network] = sources;
  bool more = false;
  while (!agent.ended() && !agent.finished() && stop.revents == 0) {
    if (::poll(sources.data(), sources.size(), more ? 0 : -1) < 0) continue;
    if (alarm.revents != 0) agent.on_alarm();
    if (from_network.revents != 0 || more) more = network->serve();
    if (from_agent.revents != 0) {
      agent.receive();
      if (network != nullptr && agent.take_new_address()) network->resume_dials();
      if (agent.ended()) detail::fast_path.open.store(false, std::memory_order_relaxed);
      if (network != nullptr && agent.troubled()) network->close_lost_peers();
      engine_.doorbell().ring();
    }
  }
}

void HelperThread::see_process_out() {
  const bootstrap::Ended& ending = engine_.agent().ending();
  if (on_end_) {
    on_end_();
    flush_and_quit(ending.exit_code);
  }
  // Time for an application in a Farside call to leave by itself, or to handle the exception.
  const int grace_ms = ending.orderly ? 100 : 300;
  pollfd stop{stop_.fd(), POLLIN};
  if (TEMP_FAILURE_RETRY(::poll(&stop, 1, grace_ms)) == 0 && !engine_.exiting()) {
    flush_and_quit(ending.exit_code);
  }
}

}  // namespace farside
