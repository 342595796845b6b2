// A rank that does what its arguments say, one step each: `join ready 1:raise=9 barrier finish`.
// `R:` limits a step to rank R, `!R:` to all others, and a leading `?` prints an error and goes on.

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <farside/farside.hpp>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "bootstrap/rendezvous.hpp"

namespace {

using Argument = const std::string&;
using namespace std::chrono_literals;

constexpr std::size_t kWords = 1 << 17;
constexpr farside::Opcode kOpcode = 7;

bool exists(Argument file) { return access(file.c_str(), F_OK) == 0; }

void await_file(Argument file) {
  while (!exists(file)) std::this_thread::sleep_for(2ms);
}

std::atomic<int> signals_caught = 0;

void await_signals(Argument count) {
  while (signals_caught < std::stoi(count)) std::this_thread::sleep_for(2ms);
}

/// Greets the agent as a library of another release would.
void pose_as_other_release(Argument protocol) {
  const farside::bootstrap::Rendezvous meeting =
      farside::bootstrap::find_agent(farside::bootstrap::read_launch_info());
  meeting.agent.send(farside::bootstrap::Hello{static_cast<std::uint32_t>(std::stoul(protocol)),
                                               "0.0.1", meeting.rank, meeting.size});
  std::ignore = meeting.agent.receive();
}

class Puppet {
 public:
  void perform(std::string step) {
    const bool tolerant = step.starts_with('?');
    if (tolerant) step.erase(0, 1);
    if (const std::size_t colon = step.find(':'); colon < step.find('=')) {
      const bool others = step.starts_with('!');
      if ((std::stoi(step.substr(others ? 1 : 0)) == rank()) == others) return;
      step.erase(0, colon + 1);
    }
    const std::size_t equals = step.find('=');
    const auto& action = steps_.at(step.substr(0, equals));
    const std::string argument = equals == std::string::npos ? "" : step.substr(equals + 1);
    if (!tolerant) return action(argument);
    try {
      action(argument);
    } catch (const farside::Error& error) {
      say("caught " + std::to_string(static_cast<int>(error.code())) + ": " + error.what());
    }
  }

 private:
  [[nodiscard]] int rank() const {
    const char* given = std::getenv("FARSIDE_RANK");
    return job_ ? job_->rank() : given != nullptr && *given != '\0' ? std::stoi(given) : 0;
  }
  farside::Job& job() { return job_.value(); }
  int next() { return (rank() + 1) % job().size(); }

  void say(Argument text) const {
    std::printf("%d %s\n", rank(), text.c_str());
    std::fflush(stdout);
  }

  void set_up() {
    words_ = job().allocate<long>(kWords);
    mutexes_ = job().allocate_mutexes(1);
    job().name_opcode(kOpcode, "work");
    echo_ = job().define("echo", [](int, long value) { return value; });
    thrower_ = job().define("thrower", [](int) { throw std::runtime_error("out of cheese"); });
    crasher_ = job().define("crasher", [](int) { std::raise(SIGSEGV); });
    blocker_ =
        job().define("blocker", [](int, std::string_view file) { await_file(std::string(file)); });
  }

  /// A put, a call, an allocation and barriers, all checked.
  void play_round() {
    ++round_;
    job().barrier();
    job().put(words_.at(next(), 1), std::vector<long>(kWords - 1, round_));
    if (echo_.call(next(), round_).get() != round_) std::abort();
    job().free(job().allocate<long>(1));
    if (words_.local().back() != round_) std::abort();
  }

  /// A control barrier, and a check that no rank has passed it early.
  void meet_in_step() {
    ++round_;
    std::ignore = job().fetch_add(words_.at(0, 1), 1L);
    job().control_barrier("step", 5min);
    if (job().get(words_.at(0, 1)) != round_ * job().size()) std::abort();
    if (rank() == 0 && round_ % 20 == 0) say("stepped");
  }

  /// Repeats `round` on all ranks until rank 0 sees `file`.
  void repeat(void (Puppet::*round)(), Argument file) {
    while (words_.local()[0] == 0) {
      (this->*round)();
      job().barrier();
      if (rank() == 0 && exists(file)) {
        for (int peer = 0; peer < job().size(); ++peer) job().put(words_.at(peer), 1L);
      }
      job().barrier();
    }
    if (rank() == 0) say("made " + std::to_string(round_) + " rounds");
  }

  /// Rounds without end, in which the others mostly wait for `straggler`.
  [[noreturn]] void limp(int straggler) {
    while (true) {
      if (rank() == straggler) std::this_thread::sleep_for(300ms);
      play_round();
    }
  }

  [[noreturn]] void stream(int peer) {
    std::vector<long> block(kWords);
    for (bool first = true;; first = false) {
      job().put(words_.at(peer), block);
      job().get(words_.at(peer), block);
      if (first) say("underway");
    }
  }

  void perform_in_child(Argument step) {
    if (const pid_t child = fork(); child != 0) {
      waitpid(child, nullptr, 0);
      return;
    }
    perform('?' + step);
    _exit(0);
  }

  /// Leaves room for a few more.
  static void use_up_mappings() {
    std::vector<void*> pages;
    pages.reserve(1 << 21);
    // Neighbours with different rights do not merge.
    while (pages.size() < pages.capacity()) {
      const int rights = pages.size() % 2 == 0 ? PROT_NONE : PROT_READ;
      void* page = mmap(nullptr, 1, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (page == MAP_FAILED) break;
      pages.push_back(page);
    }
    for (std::size_t freed = 1; freed <= 40; ++freed) munmap(pages[pages.size() - freed], 1);
  }

  void say_members(Argument group) {
    std::string list = group + " has";
    for (const int member : job().group_members(group)) list += " " + std::to_string(member);
    say(list + ".");
  }

  void say_cpus() const {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    std::string list = "cpus";
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &cpus)) list += " " + std::to_string(cpu);
    }
    say(list);
  }

  void control_barrier(Argument name_and_ms) {
    const std::size_t comma = name_and_ms.find(',');
    job().control_barrier(name_and_ms.substr(0, comma),
                          std::chrono::milliseconds(std::stol(name_and_ms.substr(comma + 1))));
  }

  std::optional<farside::Job> job_;
  farside::Segment<long> words_;
  farside::Mutexes mutexes_;
  farside::Handler<long(long)> echo_;
  farside::Handler<void()> thrower_;
  farside::Handler<void()> crasher_;
  farside::Handler<void(std::string_view)> blocker_;
  farside::Team half_;
  long round_ = 0;
  std::atomic<long> work_ = 0;

  const std::map<std::string, std::function<void(Argument)>> steps_{
      {"join", [this](Argument) { job_.emplace(farside::join()); }},
      {"survive", [this](Argument) { job_.emplace(farside::join({.survive = true})); }},
      {"setup", [this](Argument) { set_up(); }},
      {"finish", [this](Argument) { job().finish(); }},
      {"exit", [this](Argument code) { job().exit(std::stoi(code)); }},
      {"drop", [this](Argument) { job_.reset(); }},
      {"return", [](Argument code) { std::exit(std::stoi(code)); }},
      {"raise", [](Argument number) { std::raise(std::stoi(number)); }},
      {"ignore", [](Argument number) { std::signal(std::stoi(number), SIG_IGN); }},
      {"catch",
       [](Argument number) { std::signal(std::stoi(number), [](int) { ++signals_caught; }); }},
      {"await_signals", await_signals},
      {"hold_output", [](Argument) { std::setvbuf(stdout, nullptr, _IOFBF, BUFSIZ); }},
      {"say", [this](Argument text) { say(text); }},
      {"buffer", [this](Argument text) { std::printf("%d %s\n", rank(), text.c_str()); }},
      {"ready", [this](Argument) { say("ready " + std::to_string(getpid())); }},
      {"size", [this](Argument) { say("of " + std::to_string(job().size())); }},
      {"cpus", [this](Argument) { say_cpus(); }},
      {"pose", pose_as_other_release},
      {"await", await_file},
      {"idle", [](Argument) { pause(); }},
      {"compute",
       [this](Argument) {
         while (++work_ != 0) continue;
       }},
      {"quit_on", [](Argument number) { std::signal(std::stoi(number), [](int) { _exit(0); }); }},
      {"use_up_files",
       [](Argument) {
         while (open("/dev/null", O_RDONLY) >= 0) continue;
       }},
      {"rounds",
       [this](Argument count) {
         for (int left = std::stoi(count); left > 0; --left) play_round();
       }},
      {"churn", [this](Argument file) { repeat(&Puppet::play_round, file); }},
      {"march", [this](Argument file) { repeat(&Puppet::meet_in_step, file); }},
      {"stream", [this](Argument peer) { stream(std::stoi(peer)); }},
      {"limp", [this](Argument straggler) { limp(std::stoi(straggler)); }},
      {"fork", [this](Argument step) { perform_in_child(step); }},
      {"throw", [](Argument text) { throw std::runtime_error(text); }},
      {"crash_at", [this](Argument to) { crasher_.send(std::stoi(to)); }},
      {"use_up_mappings", [](Argument) { use_up_mappings(); }},
      {"hoard",
       [this](Argument) {
         while (true) std::ignore = job().allocate<char>(1);
       }},
      {"sum", [this](Argument) { std::ignore = job().all_reduce(1L, farside::Sum{}); }},
      {"expose", [this](Argument name) { job().expose(name, words_); }},
      {"watch",
       [this](Argument value) {
         job().wait_until(words_.at(rank(), 3), farside::Compare::kLessEqual, std::stol(value));
       }},
      {"flush", [this](Argument) { job().flush(); }},
      {"enter", [this](Argument group) { job().join_group(group); }},
      {"leave", [this](Argument group) { job().leave_group(group); }},
      {"members", [this](Argument group) { say_members(group); }},
      {"split", [this](Argument) { half_ = job().world().split(rank() % 2, 0).value(); }},
      {"team_barrier", [this](Argument) { half_.barrier(); }},
      {"post", [this](Argument to) { job().send(std::stoi(to), kOpcode); }},
      {"receive",
       [this](Argument from) {
         std::ignore = job().receive({kOpcode, std::stoi(from)});
       }},
      {"barrier", [this](Argument) { job().barrier(); }},
      {"meet", [this](Argument name_and_ms) { control_barrier(name_and_ms); }},
      {"allocate",
       [this](Argument bytes) { std::ignore = job().allocate<char>(std::stoull(bytes)); }},
      {"fill_and_free",
       [this](Argument bytes) {
         const auto segment = job().allocate<char>(std::stoull(bytes));
         std::ranges::fill(segment.local(), 1);
         job().barrier();
         job().put(segment.at(next()), segment.local().first(100'000));
         job().free(segment);
       }},
      {"pinnable",
       [this](Argument) { say("may pin " + std::to_string(job().local_pinned_limit())); }},
      {"route", [this](Argument) { say("uses " + std::string(job().transport_to(next()))); }},
      {"sleep", [](Argument ms) { std::this_thread::sleep_for(std::stoi(ms) * 1ms); }},
      {"put", [this](Argument to) { job().put(words_.at(std::stoi(to)), 1L); }},
      {"peek", [this](Argument) { say("holds " + std::to_string(words_.local()[0])); }},
      {"lock", [this](Argument home) { mutexes_.at(std::stoi(home)).lock(); }},
      {"call", [this](Argument to) { std::ignore = echo_.call(std::stoi(to), 1).get(); }},
      {"send", [this](Argument to) { echo_.send(std::stoi(to), 1); }},
      {"throw_at", [this](Argument to) { thrower_.send(std::stoi(to)); }},
      {"block_next", [this](Argument file) { blocker_.call(next(), file).get(); }},
      {"serve", [this](Argument) { job().wait_until([] { return false; }); }},
  };
};

}  // namespace

int main(int argc, char** argv) {
  Puppet puppet;
  for (int index = 1; index < argc; ++index) puppet.perform(argv[index]);
}
