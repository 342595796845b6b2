#pragma once

#include <elfutils/libdwfl.h>
#include <sys/types.h>

#include <memory>
#include <string>

#include "compat/call_stack.hpp"

// Names the code at an address of a process.
#pragma GCC visibility push(hidden)
namespace farside::compat {

/// A process's program and libraries. Null if there is no memory.
using Modules = std::unique_ptr<Dwfl, decltype(&dwfl_end)>;
Modules modules_of(pid_t pid);

/// As `Frame::function`.
std::string source_name(const char* symbol);

/// Its function and line. `module` may be null.
Frame frame_at(Dwfl_Module* module, Dwarf_Addr address);

}  // namespace farside::compat
#pragma GCC visibility pop
