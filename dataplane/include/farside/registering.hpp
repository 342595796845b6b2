#pragma once

#include <cstddef>
#include <farside/global_ptr.hpp>
#include <span>
#include <type_traits>

#pragma GCC visibility push(default)
namespace farside {

namespace detail {
Place register_memory(std::span<std::byte> memory);
void deregister_memory(const Place& place);
}  // namespace detail

/// The calls of `Job` that open memory which the program has allocated itself to the other ranks.
///
/// Every put, get, accumulate, atomic and long message takes such a pointer. Only the owner knows
/// the bounds, so an access outside them fails when it completes. Other hosts are served while the
/// owner computes. A rank of the same host cannot map the memory: its calls send messages, and
/// return once the owner has handled those, in any call that waits or polls.
class Registering {
 public:
  /// Not collective. The result points to the first element, and may be sent to other ranks. The
  /// memory must stay readable and writable until it is deregistered or the job has finished.
  template <class T>
  [[nodiscard]] GlobalPtr<T> register_memory(std::span<T> memory) const {
    static_assert(std::is_trivially_copyable_v<T>, "other ranks copy its bytes");
    return GlobalPtr<T>(detail::register_memory(std::as_writable_bytes(memory)));
  }

  /// For the owner, with any pointer into the memory. Accesses that arrive from now on fail.
  template <class T>
  void deregister_memory(GlobalPtr<T> memory) const {
    detail::deregister_memory(memory.place());
  }

 protected:
  Registering() = default;
};

}  // namespace farside
#pragma GCC visibility pop
