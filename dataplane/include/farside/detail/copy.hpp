#pragma once

#include <cstddef>
#include <cstring>

namespace farside::detail {

/// `memmove`, with one store for a word. The C library stores a word twice, and the second store
/// could undo what a rank that has seen the first writes there.
inline void copy_to_segment(void* to, const void* from, std::size_t bytes) noexcept {
  if (__builtin_constant_p(bytes) || (bytes != 8 && bytes != 4)) {
    std::memmove(to, from, bytes);
    return;
  }
  // Or the compiler would warn of a caller's buffer that is shorter than a word.
  asm("" : "+r"(from));
  if (bytes == 8) {
    std::memmove(to, from, 8);
  } else {
    std::memmove(to, from, 4);
  }
}

}  // namespace farside::detail
