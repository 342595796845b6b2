#include "rma/mutex_queue.hpp"

#include <algorithm>
#include <cstddef>

namespace farside {
namespace {

/// Mutexes, and queue nodes, each have a cache line.
constexpr std::uint64_t kNodesBytes = Mutex::kMaxHeld * kCacheLine;

std::uint64_t name_in_status(const Mutex& mutex) {
  return telemetry::mutex_name(segment_number(mutex.key()), mutex.index());
}

}  // namespace

std::string MutexQueue::describe(const Mutex& mutex) {
  return concat("mutex ", mutex.index(), " of rank ", mutex.rank());
}

Wait MutexQueue::wait_for(const Mutex& mutex) {
  return {telemetry::WaitCause::kMutex, static_cast<std::uint64_t>(mutex.rank()),
          name_in_status(mutex)};
}

std::uint64_t MutexQueue::part_bytes(std::uint64_t mutexes) {
  return detail::saturated(mutexes, kCacheLine, kNodesBytes);
}

std::uint64_t MutexQueue::count(std::uint64_t part_bytes) {
  return (part_bytes - kNodesBytes) / kCacheLine;
}

void MutexQueue::lock(const Mutex& mutex) {
  const detail::Place tail = tail_of(mutex, "lock");
  if (robust_) return static_cast<void>(lock_robustly(mutex, tail, true));
  join_queue(mutex, tail, claim(mutex));
}

void MutexQueue::join_queue(const Mutex& mutex, const detail::Place& tail, std::uint32_t node) {
  if (const std::uint64_t predecessor = memory_.fetch(tail, swap_in(name_of(node)))) {
    tell(mutex, predecessor, offsetof(QueueNode, successor), name_of(node));
    await(mutex, own_node(mutex, node).granted);
  }
}

bool MutexQueue::try_lock(const Mutex& mutex) {
  const detail::Place tail = tail_of(mutex, "try_lock");
  if (robust_) return lock_robustly(mutex, tail, false);
  if (memory_.fetch(tail, swap_if(0, name_of(claim(mutex)))) == 0) return true;
  drop_claim(mutex);
  return false;
}

void MutexQueue::unlock(const Mutex& mutex) {
  const detail::Place tail = tail_of(mutex, "unlock");
  ProgressEngine::Lock held = engine_.lock();
  const auto found = find_claim(mutex);
  if (found == claims_.end()) {
    fail(ErrorCode::kMisuse, "unlock of ", describe(mutex), ", which the caller does not hold");
  }
  const std::uint32_t node = found->node;
  held = {};

  memory_.flush();
  robust_ ? unlock_robustly(mutex, tail, node) : pass_on(mutex, tail, node);
  drop_claim(mutex);
}

void MutexQueue::pass_on(const Mutex& mutex, const detail::Place& tail, std::uint32_t node) {
  const QueueNode& own = own_node(mutex, node);
  // Unless the queue still ends here, a successor has joined it and is about to say who it is.
  if (own.successor.load(std::memory_order_acquire) == 0 &&
      memory_.fetch(tail, swap_if(name_of(node), 0)) == name_of(node)) {
    return;
  }
  if (const std::uint64_t successor = await(mutex, own.successor)) {
    tell(mutex, successor, offsetof(QueueNode, granted), 1);
  }
}

void MutexQueue::forget(std::uint64_t key) {
  const ProgressEngine::Lock held = engine_.lock();
  std::erase_if(claims_, [key](const Claim& claim) { return claim.mutex.key() == key; });
  publish_claims();
}

detail::Place MutexQueue::tail_of(const Mutex& mutex, const char* action) const {
  const SegmentRecord& record = SegmentTable::find(mutex.key(), action);
  const int member = segments_.member_of(record, mutex.rank(), action);
  const std::uint64_t bytes =
      record.parts.empty() ? segments_.size_for(record, member, part_bytes(mutex.index() + 1))
                           : record.parts[member].bytes;
  if (const std::uint64_t there = count(bytes); mutex.index() >= there) {
    fail(ErrorCode::kOutOfRange, action, " of ", describe(mutex), ", which has ", there);
  }
  return {mutex.key(), part_bytes(mutex.index()), mutex.rank()};
}

std::uint64_t MutexQueue::name_of(std::uint32_t node) const {
  return std::uint64_t{Mutex::kMaxHeld} * engine_.placement().rank() + node + 1;
}

MutexQueue::QueueNode& MutexQueue::own_node(const Mutex& mutex, std::uint32_t node) {
  return *reinterpret_cast<QueueNode*>(SegmentTable::find(mutex.key(), "lock").own.data() +
                                       node * kCacheLine);
}

void MutexQueue::tell(const Mutex& mutex, std::uint64_t name, std::size_t field,
                      std::uint64_t value) {
  memory_.start_atomic({mutex.key(), (name - 1) % Mutex::kMaxHeld * kCacheLine + field,
                        static_cast<int>((name - 1) / Mutex::kMaxHeld)},
                       swap_in(value), nullptr);
  // A rank waits for this.
  if (Network* network = engine_.network()) network->send_coalesced();
}

std::uint64_t MutexQueue::await(const Mutex& mutex, const std::atomic<std::uint32_t>& word) {
  const auto is_set = [&] {
    return word.load(std::memory_order_relaxed) != 0 || !has_queue(mutex);
  };
  engine_.several_threads() ? await_among_threads(wait_for(mutex), is_set)
                            : engine_.wait(wait_for(mutex), is_set);
  return word.load(std::memory_order_acquire);
}

void MutexQueue::await_among_threads(const Wait& wait, detail::FunctionRef<bool()> is_set) {
  if (std::unique_lock held(followers_mutex_); std::exchange(has_poller_, true)) {
    // A store after this look rings the doorbell, and the poller then finds the follower listed.
    if (is_set()) return;
    Follower self{is_set};
    followers_.push_back(&self);
    self.woken.wait(held, [&] { return self.state != Follower::State::kAsleep; });
    if (self.state == Follower::State::kServed) return;
  }
  try {
    engine_.wait(wait, [&] {
      wake_served_followers();
      return is_set();
    });
  } catch (...) {
    pass_on_polling();
    throw;
  }
  pass_on_polling();
}

void MutexQueue::wake_served_followers() {
  const std::lock_guard held(followers_mutex_);
  std::erase_if(followers_, [](Follower* follower) {
    if (!follower->is_served()) return false;
    follower->state = Follower::State::kServed;
    follower->woken.notify_one();
    return true;
  });
}

void MutexQueue::pass_on_polling() noexcept {
  const std::lock_guard held(followers_mutex_);
  has_poller_ = !followers_.empty();
  if (!has_poller_) return;
  followers_.front()->state = Follower::State::kPolls;
  followers_.front()->woken.notify_one();
  followers_.pop_front();
}

std::vector<MutexQueue::Claim>::iterator MutexQueue::find_claim(const Mutex& mutex) {
  return std::find_if(claims_.begin(), claims_.end(), [&](const Claim& claim) {
    return claim.mutex == mutex &&
           (!engine_.several_threads() || claim.thread == std::this_thread::get_id());
  });
}

std::uint32_t MutexQueue::claim(const Mutex& mutex) {
  const ProgressEngine::Lock held = engine_.lock();
  if (find_claim(mutex) != claims_.end()) {
    fail(ErrorCode::kMisuse, "lock of ", describe(mutex),
         ", which the caller holds already; mutexes are not recursive");
  }
  // The lowest node that is free in this segment.
  std::uint32_t node = 0;
  auto next = std::find_if(claims_.begin(), claims_.end(),
                           [&](const Claim& claim) { return claim.mutex.key() >= mutex.key(); });
  for (; next != claims_.end() && next->mutex.key() == mutex.key() && next->node == node; ++next) {
    ++node;
  }
  if (node == Mutex::kMaxHeld || name_of(node) > UINT32_MAX) {
    fail(ErrorCode::kExhausted, "lock of ", describe(mutex), " while this rank holds ", node,
         " of the same Mutexes, which is the limit");
  }
  claims_.insert(next, {mutex, std::this_thread::get_id(), node});
  publish_claims();
  // The atomic that joins the queue publishes these.
  QueueNode& own = own_node(mutex, node);
  own.successor.store(0, std::memory_order_relaxed);
  own.granted.store(0, std::memory_order_relaxed);
  return node;
}

void MutexQueue::drop_claim(const Mutex& mutex) {
  const ProgressEngine::Lock held = engine_.lock();
  claims_.erase(find_claim(mutex));
  publish_claims();
}

void MutexQueue::publish_claims() const noexcept {
  telemetry::StatusPage& status = engine_.status();
  for (std::size_t at = 0; at < std::min(claims_.size(), status.claims.size()); ++at) {
    status.claims[at].rank.set(claims_[at].mutex.rank());
    status.claims[at].name.set(name_in_status(claims_[at].mutex));
  }
  status.claim_count.set(claims_.size());
}

}  // namespace farside
