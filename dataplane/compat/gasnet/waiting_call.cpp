#include "compat/gasnet/waiting_call.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "compat/call_stack.hpp"

namespace farside::gasnet {
namespace {

/// The client's name for a function of the library, which the headers' inline functions call.
std::string call_for(const std::string& entry) {
  if (entry == "farside_gasnet_step_wait") return "GASNET_BLOCKUNTIL";
  if (entry.starts_with("farside_gasnet_request")) return "gasnet_AMRequest";
  constexpr std::string_view kPrefix = "farside_";
  return entry.starts_with(kPrefix) ? entry.substr(kPrefix.size()) : entry;
}

/// A Fortran procedure without its module, as gfortran and flang name it.
std::string plain_name(const std::string& function) {
  if (const std::size_t at = function.find("_MOD_"); at != std::string::npos)
    return function.substr(at + 5);
  if (function == "MAIN__" || function == "_QQmain") return "the main program";
  return function.starts_with("_Q") ? function.substr(function.rfind('P') + 1) : function;
}

bool is_in_runtime(const compat::Frame& frame) {
  constexpr std::array<std::string_view, 8> kPrefixes{
      "caf_", "prif_", "Realm::", "Legion::", "upcxx::", "chpl_comm_", "gex_", "gasnet_"};
  return std::ranges::any_of(
      kPrefixes, [&](std::string_view prefix) { return frame.function.starts_with(prefix); });
}

/// Such a frame says only that the thread is one of Realm's own.
bool starts_thread(const compat::Frame& frame) {
  return frame.function.starts_with("Realm::") &&
         (frame.function.find("Thread::") != std::string::npos ||
          frame.function.starts_with("Realm::BackgroundWork"));
}

}  // namespace

std::string describe_waiting_call() {
  const std::vector<compat::Frame> stack = compat::call_stack();
  const std::span<const compat::Frame> entered = compat::from_entry_point(stack);
  if (entered.empty()) return {};
  std::vector<compat::Frame> callers(entered.begin() + 1, entered.end());
  for (compat::Frame& frame : callers) frame.function = plain_name(frame.function);
  const std::string call = call_for(entered[0].function);

  // The runtime's frames, with the few between them that have names of other kinds.
  constexpr std::ptrdiff_t kMaxOthers = 2;
  auto outermost = callers.end();
  for (auto frame = callers.begin(), last = frame;
       frame != callers.end() && frame - last <= kMaxOthers; ++frame) {
    if (starts_thread(*frame)) {
      if (outermost != callers.end() && outermost->function.starts_with("Realm::GASNetEXPoller")) {
        return "on Realm's network thread (any tasks compute, or wait for events, which "
               "REALM_SHOW_EVENT_WAITERS=SECONDS lists)";
      }
      return outermost == callers.end()
                 ? "in " + call
                 : "in " + outermost->function + ", on one of Realm's own threads";
    }
    if (is_in_runtime(*frame)) last = outermost = frame;
  }
  if (outermost == callers.end()) return compat::describe_call(call, callers);
  return compat::describe_call(outermost->function, {outermost + 1, callers.end()});
}

}  // namespace farside::gasnet
