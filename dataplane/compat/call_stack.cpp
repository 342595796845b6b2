#include "compat/call_stack.hpp"

#include <execinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "compat/symbols.hpp"

namespace farside::compat {
namespace {

/// Where the instruction before `returns_to` leads, if it is a direct call. Else 0.
Dwarf_Addr call_target(const void* returns_to) {
  const auto* const next = static_cast<const unsigned char*>(returns_to);
  std::int32_t word = 0;
  std::memcpy(&word, next - sizeof word, sizeof word);
#ifdef __x86_64__
  return next[-5] == 0xe8 ? reinterpret_cast<Dwarf_Addr>(next) + word : 0;
#elif defined(__aarch64__)
  return (word >> 26 & 0x3f) == 0x25 ? reinterpret_cast<Dwarf_Addr>(next) - 4 + (word << 6 >> 4)
                                     : 0;
#else
  return 0;
#endif
}

/// The function that begins at `address`, or nothing.
std::string function_at(Dwfl_Module* module, Dwarf_Addr address) {
  if (address == 0) return {};
  GElf_Off offset = 0;
  GElf_Sym symbol;
  const char* name =
      dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
  return name != nullptr && offset == 0 ? source_name(name) : "";
}

std::vector<Frame> frames_of(std::span<void* const> addresses) {
  const Modules process = modules_of(getpid());
  if (!process) return {};

  const Dwfl_Module* layer =
      dwfl_addrmodule(process.get(), reinterpret_cast<Dwarf_Addr>(&call_stack));
  std::vector<Frame> stack;
  for (const void* returns_to : addresses) {
    // The return address may belong to the next line, or the next function.
    const Dwarf_Addr address = reinterpret_cast<Dwarf_Addr>(returns_to) - 1;
    Dwfl_Module* module = dwfl_addrmodule(process.get(), address);
    const std::string callee =
        module == nullptr ? "" : function_at(module, call_target(returns_to));
    if (!callee.empty() && !stack.empty() && callee != stack.back().function) {
      stack.push_back({.function = callee, .in_layer = module == layer, .calls_directly = true});
    }
    stack.push_back(frame_at(module, address));
    stack.back().in_layer = module == layer;
    stack.back().calls_directly = !callee.empty();
  }
  return stack;
}

}  // namespace

std::vector<Frame> call_stack() {
  std::vector<void*> addresses(64);
  addresses.resize(backtrace(addresses.data(), static_cast<int>(addresses.size())));
  // A thread that polls asks again and again, from a few places.
  constexpr std::size_t kMaxKnown = 32;
  // Exit handlers may wait too, so it is never destroyed.
  static auto& known = *new std::map<std::vector<void*>, std::vector<Frame>>;
  static std::mutex mutex;
  const std::lock_guard held(mutex);
  if (const auto found = known.find(addresses); found != known.end()) return found->second;
  if (known.size() == kMaxKnown) known.clear();
  return known[addresses] = frames_of(addresses);
}

std::span<const Frame> from_entry_point(std::span<const Frame> stack) {
  const auto entry =
      std::find_if(stack.rbegin(), stack.rend(), [](const Frame& frame) { return frame.in_layer; });
  return entry == stack.rend() ? stack : stack.last(entry - stack.rbegin() + 1);
}

std::string describe_call(const std::string& call, std::span<const Frame> callers) {
  std::string text = "in " + call;
  const char* link = ", called by ";
  for (const Frame& caller : callers.first(std::min<std::size_t>(callers.size(), 2))) {
    text += std::exchange(link, ", from ") + caller.function;
    if (!caller.line.empty()) text += " at " + caller.line;
    if (caller.function == "main" || caller.function == "the main program") break;
  }
  return text;
}

}  // namespace farside::compat
