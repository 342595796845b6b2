#pragma once

#include <atomic>

#pragma GCC visibility push(default)
namespace farside {

/// The one kind of lock that a handler may take; it guards data that handlers share with the
/// application's threads. A thread that holds one runs no handler, because its Farside calls that
/// communicate or wait throw. Hold it briefly, and unlock it before a handler replies or returns.
///
/// Works with `std::lock_guard` and `std::unique_lock`.
class HandlerLock {
 public:
  constexpr HandlerLock() noexcept = default;

  /// Throws if this thread holds it already.
  void lock();
  /// False if another thread holds it. Throws if this one does.
  [[nodiscard]] bool try_lock();
  /// Throws unless this thread holds it.
  void unlock();

 private:
  std::atomic<const void*> holder_ = nullptr;
};

}  // namespace farside
#pragma GCC visibility pop
