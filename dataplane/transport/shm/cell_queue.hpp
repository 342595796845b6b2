#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "transport/envelope.hpp"

namespace farside::shm {

/// A cell's distance from the start of the host's mailboxes, in cache lines. 0 is no cell.
using CellLink = std::uint32_t;

/// The head of a buffer for one message; the body follows it. A cell belongs to its sender, who
/// lends it to one receiver at a time.
struct alignas(Envelope::kAlignment) Cell {
  enum class Kind : std::uint8_t { kMessage, kOpenRing, kCloseRing };

  std::atomic<CellLink> next;
  /// Set by the sender. The receiver's release of it pairs with the sender's acquire before reuse.
  std::atomic<std::uint8_t> lent;
  Kind kind;
  /// The sender's number on this host.
  std::uint16_t sender;
  /// For the two ring kinds, `handler` is the ring's number.
  Envelope envelope;

  std::byte* body() noexcept { return reinterpret_cast<std::byte*>(this + 1); }
};

/// Turns links into cells and back in this process's mapping.
class CellSpace {
 public:
  explicit CellSpace(void* base) noexcept : base_(static_cast<std::byte*>(base)) {}

  [[nodiscard]] Cell& at(CellLink link) const noexcept {
    return *reinterpret_cast<Cell*>(base_ + std::size_t{link} * kCacheLine);
  }
  [[nodiscard]] CellLink link_to(const Cell& cell) const noexcept {
    return static_cast<CellLink>((reinterpret_cast<const std::byte*>(&cell) - base_) / kCacheLine);
  }

 private:
  std::byte* base_;
};

/// A linked queue of cells with many producers and one consumer. Neither side ever waits for the
/// other; cells behind a producer that stops between its two steps stay hidden until it goes on.
struct alignas(128) CellQueue {
  /// Written only when a cell enters an empty queue, so polling it stays in the cache.
  std::atomic<CellLink> head;
  std::atomic<CellLink> tail;

  void push(CellSpace space, Cell& cell) noexcept {
    const CellLink link = space.link_to(cell);
    cell.next.store(0, std::memory_order_relaxed);
    // Releases the cleared `next` to the following producer, and acquires the same from the one
    // before, or the cleared `head` from the consumer.
    const CellLink last = tail.exchange(link, std::memory_order_acq_rel);
    // Publishes the cell's contents to `CellQueueReader`.
    (last == 0 ? head : space.at(last).next).store(link, std::memory_order_release);
  }
};

/// The consumer's private end of a `CellQueue`.
class CellQueueReader {
 public:
  CellQueueReader(CellQueue& queue, CellSpace space) noexcept : queue_(&queue), space_(space) {}

  [[nodiscard]] bool surely_empty() const noexcept {
    return front_ == 0 && queue_->head.load(std::memory_order_relaxed) == 0;
  }

  /// Passes the cells in order to `consume`, until it returns false or has taken `budget` of them,
  /// and each one that it took to `release` once no producer can still touch it.
  template <class Consume, class Release>
  void drain(int budget, Consume consume, Release release) {
    if (front_ == 0) {
      front_ = queue_->head.load(std::memory_order_acquire);
      if (front_ != 0) queue_->head.store(0, std::memory_order_relaxed);
    }
    int taken = 0;
    while (front_ != 0 && taken < budget) {
      Cell& cell = space_.at(front_);
      if (!front_consumed_) {
        if (!consume(cell)) break;
        front_consumed_ = true;
        ++taken;
      }
      const CellLink next = cell.next.load(std::memory_order_acquire);
      // If this fails, a producer has swapped the tail and is about to write this cell's link.
      if (CellLink last = front_;
          next == 0 && !queue_->tail.compare_exchange_strong(last, 0, std::memory_order_acq_rel)) {
        break;
      }
      front_ = next;
      front_consumed_ = false;
      release(cell);
    }
  }

 private:
  CellQueue* queue_;
  CellSpace space_;
  CellLink front_ = 0;
  bool front_consumed_ = false;
};

}  // namespace farside::shm
