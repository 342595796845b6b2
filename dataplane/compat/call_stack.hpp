#pragma once

#include <span>
#include <string>
#include <vector>

#pragma GCC visibility push(hidden)
namespace farside::compat {

struct Frame {
  /// As the source has it: with no C++ parameters and no Fortran underscore. In a stripped program
  /// it is the file and an offset.
  std::string function;
  /// `file:line`, or empty where there is no debugging information.
  std::string line;
  /// Whether it is in the layer's own library.
  bool in_layer = false;
  /// Whether it has called the frame within by name, and not through a pointer or into another
  /// library. A function that was called so is listed even if it has ended in a jump.
  bool calls_directly = false;
};

/// The calling thread's, the innermost first. For a stack that is new it reads symbol
/// tables, which takes milliseconds.
std::vector<Frame> call_stack();

/// What is left of `stack` from the layer's entry point outwards.
std::span<const Frame> from_entry_point(std::span<const Frame> stack);

/// `in CALL, called by CALLER at file:line, from ITS CALLER`.
std::string describe_call(const std::string& call, std::span<const Frame> callers);

}  // namespace farside::compat
#pragma GCC visibility pop
