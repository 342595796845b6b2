// farside stacks, which an agent starts: reads the call stacks of its ranks with ptrace.
#include <absl/strings/numbers.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>

#include "base/failure.hpp"
#include "bootstrap/spawn.hpp"
#include "cli/commands.hpp"
#include "common/names.hpp"
#include "compat/symbols.hpp"
#include "farside/v1/bootstrap.pb.h"

namespace farside::services::cli {
namespace {

constexpr std::size_t kMostThreads = 64;
constexpr std::size_t kMostFrames = 64;
constexpr std::size_t kLongestFunction = 160;

/// All but Farside's own, the first one first.
std::vector<pid_t> threads_of(pid_t pid) {
  std::vector<pid_t> threads;
  std::error_code gone;
  for (std::filesystem::directory_iterator task(concat("/proc/", pid, "/task"), gone), end;
       task != end && threads.size() < kMostThreads; task.increment(gone)) {
    std::string name;
    std::getline(std::ifstream(task->path() / "comm"), name);
    pid_t thread = 0;
    if (!absl::SimpleAtoi(task->path().filename().string(), &thread)) continue;
    if (thread == pid || (!name.starts_with("farside-") && name != "async")) {
      threads.push_back(thread);
    }
  }
  return threads;
}

/// Stops the thread for as long as this takes, with no signal that it could notice. Empty, with
/// errno set, if that is not allowed.
std::vector<Dwarf_Addr> unwind(Dwfl* modules, pid_t thread) {
  std::vector<Dwarf_Addr> addresses;
  if (ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0) return addresses;
  ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
  int status = 0;
  if (waitpid(thread, &status, __WALL) != thread || !WIFSTOPPED(status)) return addresses;
  dwfl_getthread_frames(
      modules, thread,
      [](Dwfl_Frame* frame, void* list) -> int {
        auto& found = *static_cast<std::vector<Dwarf_Addr>*>(list);
        Dwarf_Addr address = 0;
        bool is_interrupted = false;
        if (!dwfl_frame_pc(frame, &address, &is_interrupted)) return DWARF_CB_ABORT;
        // A return address may belong to the next line, or the next function.
        found.push_back(is_interrupted ? address : address - 1);
        return found.size() < kMostFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
      },
      &addresses);
  // A signal may have stopped it first, and is passed on.
  const long signal = status >> 16 == 0 ? WSTOPSIG(status) : 0;
  ptrace(PTRACE_DETACH, thread, nullptr, signal);
  errno = EIO;
  return addresses;
}

class FrameNames {
 public:
  /// Ranks in one Farside call are at different places inside it, so it ends the stack.
  v1::CallStack describe(Dwfl* modules, const std::vector<Dwarf_Addr>& addresses) {
    std::vector<const Named*> frames;
    frames.reserve(addresses.size());
    for (const Dwarf_Addr address : addresses) frames.push_back(&name(modules, address));
    auto first = std::ranges::find(frames, Owner::kProgram, &Named::owner);
    first =
        first != frames.begin() && first[-1]->owner == Owner::kFarside ? first - 1 : frames.begin();
    const auto end = std::ranges::find(frames, "main", &Named::function);
    v1::CallStack stack;
    for (; first != frames.end() && first <= end; ++first) {
      const Named& frame = **first;
      const bool has_line = frame.owner == Owner::kProgram && !frame.line.empty();
      stack.add_frames(plain_text(frame.function + (has_line ? " at " + frame.line : "")));
    }
    return stack;
  }

 private:
  enum class Owner { kProgram, kFarside, kSystem };
  struct Named {
    Owner owner;
    std::string function;
    std::string line;
  };

  static Owner owner_of(std::string_view path) {
    const std::string_view file = path.substr(path.rfind('/') + 1);
    if (file.starts_with("libfarside") || path.find("/farside/_native") != std::string_view::npos) {
      return Owner::kFarside;
    }
    for (const char* below : {"[vdso", "libc.so", "libstdc++", "libgcc", "libgcrypt", "libcrypto",
                              "libssl", "libucp", "libucs", "libuct"}) {
      if (file.starts_with(below)) return Owner::kSystem;
    }
    return Owner::kProgram;
  }

  /// A host's ranks mostly run one program, and reading its symbols takes longest.
  const Named& name(Dwfl* modules, Dwarf_Addr address) {
    Dwfl_Module* module = dwfl_addrmodule(modules, address);
    Dwarf_Addr start = 0;
    const char* path = module == nullptr ? ""
                                         : dwfl_module_info(module, nullptr, &start, nullptr,
                                                            nullptr, nullptr, nullptr, nullptr);
    const auto [known, is_new] = known_.try_emplace({path, address - start});
    if (is_new) {
      const compat::Frame frame = compat::frame_at(module, address);
      known->second = {owner_of(path), frame.function.substr(0, kLongestFunction), frame.line};
    }
    return known->second;
  }

  std::map<std::pair<std::string, Dwarf_Addr>, Named> known_;
};

std::string explain_refusal(int problem) {
  return concat("(no stack: ",
                problem == EPERM ? "a debugger has it, or ptrace is not allowed here; see "
                                   "kernel.yama.ptrace_scope"
                                 : std::strerror(problem),
                ')');
}

}  // namespace

int write_stacks(const std::vector<int>& pids) {
  FrameNames names;
  for (const pid_t pid : pids) {
    v1::Report report;
    v1::RankState& rank = *report.add_ranks();
    rank.set_pid(pid);
    const compat::Modules modules = compat::modules_of(pid);
    if (!modules) continue;
    dwfl_linux_proc_attach(modules.get(), pid, true);
    for (const pid_t thread : threads_of(pid)) {
      const std::vector<Dwarf_Addr> addresses = unwind(modules.get(), thread);
      if (!addresses.empty()) {
        *rank.add_stacks() = names.describe(modules.get(), addresses);
      } else if (thread == pid) {
        const std::string reason = explain_refusal(errno);
        rank.add_stacks()->add_frames(reason);
      }
    }
    if (!report.SerializeToFileDescriptor(bootstrap::kAgentListenerFd)) {
      fail(ErrorCode::kInvalidArgument, "an agent starts this by itself; use farside why --stacks");
    }
  }
  return 0;
}

}  // namespace farside::services::cli
