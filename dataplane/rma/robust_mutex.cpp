// `MutexQueue` in a job that survives the loss of hosts.
//
// A queue does not say who holds the mutex, and is broken by any member that dies in it. So here a
// mutex is held by writing one's name to its owner word, and the queue only orders those that want
// to. Once the team has lost a member its queues are given up, and waiters poll the owner word.
// The words are adjacent, so a mutex that no other wants is taken or left by one atomic on both.

#include <cstddef>

#include "base/clock.hpp"
#include "rma/mutex_queue.hpp"

namespace farside {
namespace {

detail::Place owner_beside(detail::Place tail) {
  tail.offset += sizeof(std::uint32_t);
  return tail;
}

detail::AtomicCall swap_both_if(std::uint64_t expected, std::uint64_t value) {
  return {value << 32 | value, expected << 32 | expected, detail::AtomicOp::kCompareSwap, 8};
}

std::uint64_t team_of(const Mutex& mutex) {
  return SegmentTable::find(mutex.key(), "lock").team->key();
}

}  // namespace

bool MutexQueue::has_queue(const Mutex& mutex) const {
  return !robust_ || !engine_.trouble_of(team_of(mutex));
}

bool MutexQueue::lock_robustly(const Mutex& mutex, const detail::Place& tail, bool waits) {
  const detail::Place owner = owner_beside(tail);
  const std::uint32_t node = claim(mutex);
  const std::uint64_t name = name_of(node);
  bool owns = false;
  try {
    if (has_queue(mutex)) {
      owns = memory_.fetch(tail, swap_both_if(0, name)) == 0;
      if (!owns && waits) join_queue(mutex, tail, node);
    }
    if (!owns && (waits || !has_queue(mutex))) owns = take_owner_word(mutex, owner, name, waits);
  } catch (const Error&) {
    drop_claim(mutex);
    throw;
  }
  if (!owns) drop_claim(mutex);
  return owns;
}

bool MutexQueue::take_owner_word(const Mutex& mutex, const detail::Place& owner, std::uint64_t name,
                                 bool waits) {
  constexpr std::uint64_t kLongestPauseNs = 500'000;
  const Collectives& team = *SegmentTable::find(mutex.key(), "lock").team;
  for (std::uint64_t pause_ns = 1000;; pause_ns = std::min(2 * pause_ns, kLongestPauseNs)) {
    if (engine_.losses().log().revocation_of(team.key())) engine_.check_team(team.key());
    const std::uint64_t holder = memory_.fetch(owner, swap_if(0, name));
    if (holder == 0) return true;
    const auto rank = static_cast<int>((holder - 1) / Mutex::kMaxHeld);
    if (const std::optional<Error> loss = engine_.losses().of_rank(rank, team.epoch())) {
      engine_.raise_loss({loss->code(), rank,
                          concat("the holder of ", describe(mutex), " is lost: ", loss->what())});
    }
    if (!waits) return false;
    Wait wait = wait_for(mutex);
    wait.deadline_ns = monotonic_ns() + pause_ns;
    engine_.wait(wait, [&] { return monotonic_ns() >= wait.deadline_ns; });
  }
}

void MutexQueue::unlock_robustly(const Mutex& mutex, const detail::Place& tail,
                                 std::uint32_t node) {
  try {
    const detail::AtomicCall leave = swap_both_if(name_of(node), 0);
    if (own_node(mutex, node).successor.load(std::memory_order_acquire) == 0 &&
        memory_.fetch(tail, leave) == leave.expected) {
      return;
    }
    memory_.start_atomic(owner_beside(tail), swap_in(0), nullptr);
    if (has_queue(mutex)) pass_on(mutex, tail, node);
    if (Network* network = engine_.network()) network->send_coalesced();
  } catch (const Error& error) {
    // The mutex has gone with the rank that it lived on, and a guard's destructor cannot throw.
    if (!error.is_recoverable()) throw;
  }
}

}  // namespace farside
