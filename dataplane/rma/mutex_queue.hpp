#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <farside/detail/function_ref.hpp>
#include <farside/mutex.hpp>
#include <mutex>
#include <thread>
#include <vector>

#include "rma/remote_memory.hpp"

namespace farside {

/// Mutexes as queue locks (Mellor-Crummey and Scott) made of atomics, so they work between any two
/// ranks and need nothing of the rank that they live on. A mutex is the last node in its queue.
/// Each waiter watches a node in its own memory, which its predecessor writes.
///
/// A rank's part of the segment is its `Mutex::kMaxHeld` queue nodes and then its mutexes.
class MutexQueue {
 public:
  static std::uint64_t part_bytes(std::uint64_t mutexes);
  static std::uint64_t count(std::uint64_t part_bytes);

  /// `robust` is for a job that survives the loss of hosts; see robust_mutex.cpp.
  MutexQueue(ProgressEngine& engine, RemoteMemory& memory, const SegmentTable& segments,
             bool robust)
      : engine_(engine), memory_(memory), segments_(segments), robust_(robust) {}

  void lock(const Mutex& mutex);
  bool try_lock(const Mutex& mutex);
  void unlock(const Mutex& mutex);
  /// Forgets what this rank holds in a segment that has been freed.
  void forget(std::uint64_t key);

 private:
  /// A node in a queue. Others name it by `name_of`, in 32 bits; 0 names none.
  struct QueueNode {
    std::atomic<std::uint32_t> successor;
    std::atomic<std::uint32_t> granted;
  };
  struct Claim {
    Mutex mutex;
    std::thread::id thread;
    std::uint32_t node;
  };

  /// A thread that sleeps until it `is_served`, or until it is to be the one that polls.
  struct Follower {
    detail::FunctionRef<bool()> is_served;
    std::condition_variable woken;
    enum class State { kAsleep, kServed, kPolls } state = State::kAsleep;
  };

  static detail::AtomicCall swap_in(std::uint64_t value) {
    return {value, 0, detail::AtomicOp::kSwap, 4};
  }
  static detail::AtomicCall swap_if(std::uint64_t expected, std::uint64_t value) {
    return {value, expected, detail::AtomicOp::kCompareSwap, 4};
  }
  static std::string describe(const Mutex& mutex);
  static Wait wait_for(const Mutex& mutex);

  /// Returns once `node` is first, or the queue is given up.
  void join_queue(const Mutex& mutex, const detail::Place& tail, std::uint32_t node);
  /// Takes `node`, which is first, out of the queue.
  void pass_on(const Mutex& mutex, const detail::Place& tail, std::uint32_t node);
  [[nodiscard]] bool has_queue(const Mutex& mutex) const;
  /// Without `waits`, these two are false if another has the mutex.
  bool lock_robustly(const Mutex& mutex, const detail::Place& tail, bool waits);
  bool take_owner_word(const Mutex& mutex, const detail::Place& owner, std::uint64_t name,
                       bool waits);
  void unlock_robustly(const Mutex& mutex, const detail::Place& tail, std::uint32_t node);

  [[nodiscard]] detail::Place tail_of(const Mutex& mutex, const char* action) const;
  [[nodiscard]] std::uint64_t name_of(std::uint32_t node) const;
  [[nodiscard]] static QueueNode& own_node(const Mutex& mutex, std::uint32_t node);
  /// Stores to a field of the node that is so named.
  void tell(const Mutex& mutex, std::uint64_t name, std::size_t field, std::uint64_t value);
  /// Returns the value of `word`, one of this rank's, once that is not 0 or the queue is given up.
  std::uint64_t await(const Mutex& mutex, const std::atomic<std::uint32_t>& word);
  /// `await` in a job with several threads. All of a rank's sleepers wake at its one doorbell, so
  /// only one thread that waits for a mutex makes progress, and it wakes the others one by one.
  void await_among_threads(const Wait& wait, detail::FunctionRef<bool()> is_set);
  void wake_served_followers();
  void pass_on_polling() noexcept;

  std::vector<Claim>::iterator find_claim(const Mutex& mutex);
  std::uint32_t claim(const Mutex& mutex);
  void drop_claim(const Mutex& mutex);
  void publish_claims() const noexcept;

  ProgressEngine& engine_;
  RemoteMemory& memory_;
  const SegmentTable& segments_;
  bool robust_;
  /// What this rank holds or waits for, by segment and then by node. Needs the engine's lock.
  std::vector<Claim> claims_;

  /// Guards the two below. It is taken after the engine's lock.
  std::mutex followers_mutex_;
  bool has_poller_ = false;
  /// The oldest first, which is usually the next to get its mutex.
  std::deque<Follower*> followers_;
};

}  // namespace farside
