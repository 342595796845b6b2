#include "compat/armci/waiting_call.hpp"

#include <algorithm>
#include <cctype>

#include "compat/call_stack.hpp"

namespace farside::armci {
namespace {

/// Global Arrays implements each call NAME as `pnga_NAME`, with `wnga_NAME` as an alias.
constexpr std::size_t kPrefixSize = 5;
bool implements_call(const compat::Frame& frame) {
  return frame.function.starts_with("pnga_") || frame.function.starts_with("wnga_");
}

/// Whether `function` is a C or Fortran binding of `name`, as `GA_Dgop` is of `gop`. Many bindings
/// end in a jump, and leave no frame. Programs have functions of their own that begin with `ga_`.
bool is_binding(std::string function, const std::string& name) {
  for (char& letter : function) letter = static_cast<char>(std::tolower(letter & 127));
  return (function.starts_with("ga_") || function.starts_with("nga_")) && function.ends_with(name);
}

}  // namespace

std::string describe_waiting_call() {
  const std::vector<compat::Frame> stack = compat::call_stack();
  std::span<const compat::Frame> frames = compat::from_entry_point(stack);
  if (frames.empty()) return {};
  const auto outermost = std::find_if(frames.rbegin(), frames.rend(), implements_call);
  if (outermost != frames.rend()) {
    const std::string name = outermost->function.substr(kPrefixSize);
    frames = frames.last(outermost - frames.rbegin());
    if (frames.empty() || !is_binding(frames[0].function, name)) {
      return compat::describe_call("ga_" + name, frames);
    }
  }
  return compat::describe_call(frames[0].function, frames.subspan(1));
}

}  // namespace farside::armci
