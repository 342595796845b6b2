#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "transport/shm/mailbox.hpp"

namespace farside::shm {

/// Sends one lane's messages to the ranks of this host, which it knows by their numbers on the
/// host. One thread at a time may use it.
class Outbox {
 public:
  /// A peer gets a ring once it has had this many of the last `kReviewPeriod` queued messages.
  static constexpr int kBusyCount = 16;
  static constexpr int kReviewPeriod = 256;

  Outbox(std::span<Mailbox> mailboxes, int self, Lane lane);

  /// Calls `write(body)` and sends, or returns false if there is no room. The peer rings this
  /// rank's doorbell when it has made some.
  template <class Write>
  bool try_send(int peer, const Envelope& envelope, const Write& write) {
    Route& route = routes_[peer];
    const std::size_t bytes = envelope.body_bytes();
    if (route.ring && bytes <= Ring::kMaxBodyBytes) return try_ring(peer, envelope, write);
    Cell* cell = reserve_cell(peer, bytes);
    if (cell == nullptr) return false;
    write(cell->body());
    send_cell(peer, *cell, envelope);
    return true;
  }

  /// The common case of `try_send`: false also where the message needs a cell.
  template <class Write>
  [[gnu::always_inline]] bool try_ring(int peer, Envelope envelope, const Write& write) {
    Route& route = routes_[peer];
    const std::size_t bytes = envelope.body_bytes();
    const std::uint32_t count = Slot::count_for(bytes);
    Slot* slot = bytes <= Ring::kMaxBodyBytes ? route.ring.reserve(count) : nullptr;
    if (slot == nullptr) [[unlikely]]
      return false;
    write(slot->body());
    route.ring.publish(*slot, count, envelope, 0);
    route.doorbell->ring();
    return true;
  }

  /// Whether `try_send` would succeed.
  bool has_room(int peer, const Envelope& envelope) {
    const std::size_t bytes = envelope.body_bytes();
    RingWriter& ring = routes_[peer].ring;
    return ring && bytes <= Ring::kMaxBodyBytes ? ring.reserve(Slot::count_for(bytes)) != nullptr
                                                : reserve_cell(peer, bytes) != nullptr;
  }

  [[nodiscard]] bool has_ring_to(int peer) const { return static_cast<bool>(routes_[peer].ring); }

 private:
  struct Route {
    RingWriter ring;
    Doorbell* doorbell = nullptr;
    std::uint32_t position_at_review = 0;
    std::uint16_t ring_number = 0;
    std::uint16_t queued_since_review = 0;
  };

  Cell* reserve_cell(int peer, std::size_t body_bytes);
  Cell* find_spare_cell(int peer);
  Cell* find_free_cell(std::size_t body_bytes);
  void send_cell(int peer, Cell& cell, const Envelope& envelope);
  void enqueue(int peer, Cell& cell, Cell::Kind kind, const Envelope& envelope);
  void take_ring(int peer);
  void return_idle_rings();

  std::span<Mailbox> mailboxes_;
  CellSpace space_;
  int self_;
  std::size_t lane_;
  std::vector<Route> routes_;
  std::array<std::size_t, kCellClasses.size()> next_cell_{};
  /// Who has had each spare cell last. Those that were never used are not listed, and not touched.
  std::vector<int> spare_holders_;
  int queued_since_review_ = 0;
};

}  // namespace farside::shm
