#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "transport/shm/mailbox.hpp"

namespace farside::shm {

/// Receives one lane's messages from the ranks of this host. One thread at a time may use it, and
/// `deliver` may not poll the same inbox.
class Inbox {
 public:
  /// The most messages that one poll takes from the queue, or from one ring.
  static constexpr int kBudget = 256;

  Inbox(std::span<Mailbox> mailboxes, int self, Lane lane);

  /// A quick look that loads one cached line for the queue and for each open ring.
  [[nodiscard]] bool surely_empty() const noexcept {
    for (std::size_t index = 0; index < open_count_; ++index) {
      if (open_[index].reader.front() != nullptr) return false;
    }
    return queue_.surely_empty();
  }

  /// Calls `deliver(sender, envelope, body)` for a bounded number of messages, and counts them.
  template <class Deliver>
  int poll(const Deliver& deliver) {
    int delivered = 0;
    if (!queue_.surely_empty()) {
      queue_.drain(
          kBudget,
          [&](Cell& cell) {
            if (cell.kind != Cell::Kind::kMessage) return obey(cell);
            deliver(cell.sender, cell.envelope, cell.body());
            ++delivered;
            return true;
          },
          [this](Cell& cell) { give_back(cell, cell.sender); });
    }
    for (std::size_t index = 0; index < open_count_; ++index) {
      delivered += drain(open_[index], deliver);
    }
    return delivered;
  }

 private:
  struct OpenRing {
    RingReader reader;
    std::uint16_t sender = 0;
    std::uint16_t number = 0;
  };

  template <class Deliver>
  int drain(OpenRing& ring, const Deliver& deliver) {
    // A copy, which the compiler can keep in registers across the handlers.
    RingReader reader = ring.reader;
    const int sender = ring.sender;
    int delivered = 0;
    for (; delivered < kBudget; ++delivered) {
      Slot* slot = reader.front();
      if (slot == nullptr) break;
      const Envelope envelope = slot->envelope;
      Cell* cell = slot->cell() == 0 ? nullptr : &space_.at(slot->cell());
      deliver(sender, envelope, cell == nullptr ? slot->body() : cell->body());
      // A branch, so that the next record's address does not wait for this one's size.
      std::uint32_t count = 1;
      if (cell != nullptr) [[unlikely]] {
        give_back(*cell, sender);
      } else if (envelope.body_bytes() > Slot::kBodyBytes) [[unlikely]] {
        count = Slot::count_for(envelope.body_bytes());
      }
      if (reader.pop(count)) mailboxes_[sender].doorbell.ring();
    }
    ring.reader = reader;
    return delivered;
  }

  void give_back(Cell& cell, int sender) noexcept {
    cell.lent.store(0, std::memory_order_release);
    mailboxes_[sender].doorbell.ring();
  }

  /// Opens or closes a ring. False if the ring must be drained first.
  bool obey(const Cell& notice) noexcept;

  std::span<Mailbox> mailboxes_;
  CellSpace space_;
  LaneMemory* memory_;
  CellQueueReader queue_;
  std::size_t open_count_ = 0;
  std::array<OpenRing, LaneMemory::kRings> open_;
};

}  // namespace farside::shm
