#pragma once

#include <set>
#include <utility>
#include <vector>

#include "compat/gasnet/state.hpp"

namespace farside::gasnet {
class Operations;
}

/// What a `gex_Event_t`, or a `gasnet_handle_t`, points to. A collective's points nowhere: see
/// `event_of`.
struct gex_farside_event {  // NOLINT: a C name
  enum class Kind {
    kRoot,
    /// A leaf that is complete when the sources are free.
    kSources,
    /// A leaf that is complete when its root is.
    kWhole,
  };
  farside::gasnet::Operations* operations;
  Kind kind;
};

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// A root event. It is made by the first operation that is not complete at once, and is deleted by
/// the call that finds it complete. A thread's implicit operations and its access region have them
/// too. None of its tests polls.
class Operations {
 public:
  static Operations& of(gex_Event_t& event) {
    // The event may be one of this thread's implicit ones.
    farside_gex_thread.has_implicit = 1;
    if (event == nullptr) event = &(new Operations)->root_;
    return *event->operations;
  }

  gex_Event_t sources_leaf() noexcept { return &sources_leaf_; }
  gex_Event_t whole_leaf() noexcept { return &whole_leaf_; }

  /// It keeps `borrowed` until the request is complete.
  Status add(Request request, std::vector<std::byte> borrowed = {}) {
    return requests_.add(request, std::move(borrowed));
  }
  /// For a request whose source the client wants to know of.
  Status add_source(Request request) { return sources_.add(request); }
  /// For a write that has no request, and that a flush will complete.
  void add_unconfirmed(int rank) {
    if (std::exchange(last_unconfirmed_, rank) != rank) unconfirmed_.insert(rank);
  }

  bool test_sources();
  void wait_for_sources() { sources_.wait().or_throw(); }
  bool test();
  void wait();

 private:
  using Kind = gex_farside_event::Kind;
  using Queue = core::RequestQueue<std::byte>;

  void start_flushes();

  gex_farside_event root_{this, Kind::kRoot};
  gex_farside_event sources_leaf_{this, Kind::kSources};
  gex_farside_event whole_leaf_{this, Kind::kWhole};
  Queue requests_;
  Queue sources_{core::Stage::kLocal};
  std::set<int> unconfirmed_;
  int last_unconfirmed_ = -1;
};

/// A collective's event has its request's number above this tag, since allocating one would take a
/// good part of a barrier's time.
inline constexpr std::uintptr_t kCollectiveTag = 2;
inline constexpr int kTagBits = 2;

inline gex_Event_t event_of(Request collective) {
  return reinterpret_cast<gex_Event_t>(
      collective.was_immediate() ? 0 : collective.number() << kTagBits | kCollectiveTag);
}

/// The implicit operations of each category. It has no destructor: operations that a thread leaves
/// behind still need their buffers.
struct ThisThread {
  gex_Event_t puts;
  gex_Event_t gets;
  gex_Event_t atomics;
  gex_Event_t messages;
  gex_Event_t region;
  bool in_region;

  /// Where an operation of one of the four goes.
  gex_Event_t& implicit(gex_Event_t ThisThread::*category) {
    return in_region ? region : this->*category;
  }
  gex_Event_t& for_puts() { return implicit(&ThisThread::puts); }
  gex_Event_t& for_gets() { return implicit(&ThisThread::gets); }
};
[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThisThread this_thread{};

[[gnu::noinline]] inline Status add_request(gex_Event_t& event, Request request,
                                            std::vector<std::byte>* borrowed) {
  return Operations::of(event).add(
      request, borrowed == nullptr ? std::vector<std::byte>() : std::move(*borrowed));
}

/// The event takes over `borrowed` if the operation needs it.
inline Status add(gex_Event_t& event, const core::Started& started,
                  std::vector<std::byte>* borrowed = nullptr) {
  if (started.request.was_immediate()) return started.status;
  return add_request(event, started.request, borrowed);
}

/// These make an event null that is complete.
bool test(gex_Event_t& event);
void wait_slowly(gex_Event_t& event);
inline void wait(gex_Event_t& event) {
  if (event != nullptr) wait_slowly(event);
}

/// The body of a call that starts operations and returns their event.
template <class Start>
[[gnu::always_inline]] inline gex_Event_t with_event(const char* call, const Start& start) {
  gex_Event_t event = nullptr;
  or_die(call, [&] { return start(event); });
  return event;
}

/// The body of GASNet-1's `try` calls. They poll, since a program may spin on one while others
/// await replies.
template <class Test>
int readiness(const char* call, const Test& is_ready) {
  const auto poll_and_test = [&] {
    attached_job().poll();
    return is_ready();
  };
  return value_or_die(call, poll_and_test) ? GASNET_OK : GASNET_ERR_NOT_READY;
}

/// These call `test` on each handle, which makes those null that are complete.
template <class Handle>
bool test_all(std::span<Handle> handles) {
  bool all = true;
  for (Handle& handle : handles) all &= test(handle);
  return all;
}

template <class Handle>
bool test_some(std::span<Handle> handles) {
  bool valid = false;
  bool complete = false;
  for (Handle& handle : handles) {
    if (handle == nullptr) continue;
    valid = true;
    complete |= test(handle);
  }
  return complete || !valid;
}

}  // namespace farside::gasnet
#pragma GCC visibility pop
