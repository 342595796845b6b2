#include "compat/call_stack.hpp"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <execinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <string_view>
#include <utility>

namespace farside::compat {
namespace {

std::string file_name(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string source_name(const char* symbol) {
  // GCC adds suffixes such as .cold and .part.0.
  std::string name(symbol,
                   std::string_view(symbol).substr(0, std::string_view(symbol).find('.')).size());
  if (!name.starts_with("_Z")) {
    if (name.ends_with('_') && !name.ends_with("__")) name.pop_back();
    return name;
  }
  const std::unique_ptr<char, decltype(&std::free)> full(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  if (full) name = full.get();
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = name.find(kAnonymous)) != std::string::npos;) {
    name.erase(at, kAnonymous.size());
  }
  const std::size_t lambda = name.find("{lambda");
  return name.substr(0, std::min(lambda, name.find('('))) +
         (lambda < name.find('(') ? "lambda" : "");
}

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

/// Where the function that has a symbol called the one that is inlined at `address`, if one is.
std::string line_of_inlined_call(Dwarf_Die* unit, Dwarf_Addr address) {
  Dwarf_Die* found = nullptr;
  const int count = dwarf_getscopes(unit, address, &found);
  const std::unique_ptr<Dwarf_Die, decltype(&std::free)> innermost(count > 0 ? found : nullptr,
                                                                   std::free);
  // Those go on with the scopes of the inlined function's definition, and these with its callers'.
  const int depth = count > 0 ? dwarf_getscopes_die(innermost.get(), &found) : 0;
  const std::unique_ptr<Dwarf_Die, decltype(&std::free)> scopes(depth > 0 ? found : nullptr,
                                                                std::free);
  for (int scope = depth - 1; scope >= 0; --scope) {
    if (dwarf_tag(scopes.get() + scope) != DW_TAG_inlined_subroutine) continue;
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0;
    Dwarf_Word line = 0;
    Dwarf_Files* files = nullptr;
    if (dwarf_formudata(dwarf_attr(scopes.get() + scope, DW_AT_call_file, &attribute), &file) !=
            0 ||
        dwarf_formudata(dwarf_attr(scopes.get() + scope, DW_AT_call_line, &attribute), &line) !=
            0 ||
        dwarf_getsrcfiles(unit, &files, nullptr) != 0) {
      break;
    }
    if (const char* path = dwarf_filesrc(files, file, nullptr, nullptr))
      return file_name(path) + ':' + std::to_string(line);
  }
  return {};
}

/// `file:line`, or nothing. libdw's own search needs an index that clang does not write.
std::string line_at(Dwfl_Module* module, Dwarf_Addr address) {
  Dwarf_Addr bias = 0;
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    if (dwarf_haspc(unit, address - bias) != 1) continue;
    if (std::string call = line_of_inlined_call(unit, address - bias); !call.empty()) return call;
    Dwarf_Line* line = dwarf_getsrc_die(unit, address - bias);
    const char* file = dwarf_linesrc(line, nullptr, nullptr);
    int number = 0;
    if (file == nullptr || dwarf_lineno(line, &number) != 0) break;
    return file_name(file) + ':' + std::to_string(number);
  }
  return {};
}

Frame frame_at(Dwfl_Module* module, Dwarf_Addr address) {
  Frame frame{"?"};
  if (module == nullptr) return frame;
  if (const char* symbol = dwfl_module_addrname(module, address)) {
    frame.function = source_name(symbol);
  } else {
    Dwarf_Addr start = 0;
    std::ostringstream place;
    place << file_name(
        dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr));
    place << "+0x" << std::hex << address - start;
    frame.function = place.str();
  }
  frame.line = line_at(module, address);
  return frame;
}

std::vector<Frame> frames_of(std::span<void* const> addresses) {
  // libdw's own search for debugging files may ask a debuginfod server.
  static constexpr Dwfl_Callbacks kCallbacks{.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = [](auto...) { return -1; }};
  const std::unique_ptr<Dwfl, decltype(&dwfl_end)> process(dwfl_begin(&kCallbacks), dwfl_end);
  if (!process) return {};
  dwfl_linux_proc_report(process.get(), getpid());
  dwfl_report_end(process.get(), nullptr, nullptr);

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
