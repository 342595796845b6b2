#include "compat/symbols.hpp"

#include <cxxabi.h>
#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <string_view>

namespace farside::compat {
namespace {

std::string file_name(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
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

}  // namespace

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
  // A template's arguments may have parentheses of their own.
  int depth = 0;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const std::string_view before(name.data(), at);
    if (before.ends_with("operator") || before.ends_with("operator<")) continue;
    if (name[at] == '<') ++depth;
    if (name[at] == '>' && depth > 0) --depth;
    if (depth != 0) continue;
    if (name[at] == '(') return std::string(before);
    if (name.compare(at, 2, "{l") == 0) return std::string(before) + "lambda";
  }
  return name;
}

Modules modules_of(pid_t pid) {
  // libdw's own search for debugging files may ask a debuginfod server.
  static constexpr Dwfl_Callbacks kCallbacks{.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = [](auto...) { return -1; }};
  Modules modules(dwfl_begin(&kCallbacks), dwfl_end);
  if (!modules) return modules;
  dwfl_linux_proc_report(modules.get(), pid);
  dwfl_report_end(modules.get(), nullptr, nullptr);
  return modules;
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

}  // namespace farside::compat
