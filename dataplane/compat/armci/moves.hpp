#pragma once

#include <complex>
#include <cstddef>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "compat/armci/state.hpp"
#include "compat/late_fence.hpp"

// The three things that a transfer can do, in one shape, so that one piece of code turns each of
// ARMCI's layouts into Farside's for all of them.
namespace farside::armci {

/// `whole` moves contiguous elements and `now` those of a layout, both blocking; `start` does not.
struct Put {
  using Element = std::byte;
  static constexpr bool kWrites = true;

  static void whole(GlobalPtr<Element> to, std::span<Element> from) { active->job.put(to, from); }
  static void now(GlobalPtr<Element> to, std::span<Element> from, const Layout& layout) {
    active->job.put(to, from, layout);
  }
  static Request start(GlobalPtr<Element> to, std::span<Element> from, const Layout& layout) {
    return active->job.put_async(to, from, layout);
  }
};

struct Get {
  using Element = std::byte;
  static constexpr bool kWrites = false;

  Get() noexcept { compat::LateFence::before_get(); }

  static void whole(GlobalPtr<Element> from, std::span<Element> to) { active->job.get(from, to); }
  static void now(GlobalPtr<Element> from, std::span<Element> to, const Layout& layout) {
    active->job.get(from, to, layout);
  }
  static Request start(GlobalPtr<Element> from, std::span<Element> to, const Layout& layout) {
    return active->job.get_async(from, to, layout);
  }
};

template <Number T>
struct Accumulate {
  using Element = T;
  static constexpr bool kWrites = true;

  explicit Accumulate(const void* scale) {
    std::memcpy(static_cast<void*>(&how.scale), scale, sizeof(T));
  }

  void whole(GlobalPtr<T> to, std::span<T> from) const { active->job.accumulate(to, from, how); }
  void now(GlobalPtr<T> to, std::span<T> from, const Layout& layout) const {
    active->job.accumulate(to, from, layout, how);
  }
  Request start(GlobalPtr<T> to, std::span<T> from, const Layout& layout) const {
    return active->job.accumulate_async(to, from, layout, how);
  }

  Accumulation<T> how;
};

/// Calls `use` with the accumulate for one of ARMCI's types.
template <class Use>
void with_accumulate(int type, const void* scale, const Use& use) {
  switch (type) {
    case ARMCI_ACC_INT: return use(Accumulate<int>(scale));
    case ARMCI_ACC_LNG: return use(Accumulate<long>(scale));
    case ARMCI_ACC_FLT: return use(Accumulate<float>(scale));
    case ARMCI_ACC_DBL: return use(Accumulate<double>(scale));
    case ARMCI_ACC_CPL: return use(Accumulate<std::complex<float>>(scale));
    case ARMCI_ACC_DCP: return use(Accumulate<std::complex<double>>(scale));
    default: fail(ErrorCode::kInvalidArgument, type, " is no type that can be accumulated");
  }
}

}  // namespace farside::armci
