#include "compat/armci/waiting_call.hpp"

#include <algorithm>
#include <cctype>

#include "compat/call_stack.hpp"

namespace farside::armci {
namespace {

/// Global Arrays implements each call NAME as `pnga_NAME`, with `wnga_NAME` as an alias. The empty
/// string is for any other function.
std::string implemented_call(const compat::Frame& frame) {
  const std::string& name = frame.function;
  if (name == "ga_msg_brdcst") return "brdcst";
  return name.starts_with("pnga_") || name.starts_with("wnga_") ? name.substr(5) : "";
}

/// Whether `frame` is a C or Fortran binding of `call`, as `GA_Dgop` is of `gop`. Programs have
/// functions of their own that begin with `ga_`, which call a shared library's bindings indirectly.
bool is_binding(const compat::Frame& frame, const std::string& call) {
  std::string name = frame.function;
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter & 127));
  return (name.starts_with("ga_") || name.starts_with("nga_")) &&
         (frame.calls_directly || (!call.empty() && name.ends_with(call)));
}

}  // namespace

std::string describe_waiting_call() {
  const std::vector<compat::Frame> stack = compat::call_stack();
  const std::span<const compat::Frame> frames = compat::from_entry_point(stack);
  if (frames.empty()) return {};
  std::size_t outermost = frames.size() - 1;
  while (outermost != 0 && implemented_call(frames[outermost]).empty()) --outermost;
  const std::string call = implemented_call(frames[outermost]);
  const std::span<const compat::Frame> callers = frames.subspan(outermost + 1);
  if (!callers.empty() && is_binding(callers[0], call)) {
    return compat::describe_call(callers[0].function, callers.subspan(1));
  }
  // Each ARMCI call has a second name, for profilers.
  const std::string& entry = frames[0].function;
  const bool profiled = entry.starts_with("PARMCI_") || entry.starts_with("parmci_");
  return compat::describe_call(call.empty() ? entry.substr(profiled ? 1 : 0) : "ga_" + call,
                               callers);
}

}  // namespace farside::armci
