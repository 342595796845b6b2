#pragma once

#include <cfenv>
#include <cstdint>

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// Throws if that is more than GASNET_MAX_SEGSIZE allows.
void check_segment_size(std::uint64_t bytes);

/// Undoes what the library's own arithmetic does to the calling thread's floating-point flags,
/// which a Fortran program reports when it stops.
class KeptFloatingPointFlags {
 public:
  KeptFloatingPointFlags() { std::fegetexceptflag(&flags_, FE_ALL_EXCEPT); }
  KeptFloatingPointFlags(const KeptFloatingPointFlags&) = delete;
  ~KeptFloatingPointFlags() { std::fesetexceptflag(&flags_, FE_ALL_EXCEPT); }

 private:
  std::fexcept_t flags_{};
};

}  // namespace farside::gasnet
#pragma GCC visibility pop
