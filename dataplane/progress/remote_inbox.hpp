#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "progress/network.hpp"
#include "transport/envelope.hpp"

namespace farside {

/// One lane's messages from other hosts, held from their arrival until an application thread runs
/// their handlers. A peer has credit for `kWindow` bytes here, and loses its connection if it sends
/// more.
class RemoteInbox {
 public:
  static constexpr std::size_t kWindow = 256 * 1024;

  /// What a message counts against the window.
  static constexpr std::size_t cost_of(const Envelope& envelope) {
    return sizeof(Stored) + round_up(envelope.body_bytes(), Envelope::kAlignment);
  }

  static constexpr RecordKind record_kind(Lane lane) {
    return lane == Lane::kRequest ? RecordKind::kRequest : RecordKind::kReply;
  }

  /// The sender's side. Credit is taken before the queue, in which nothing may wait for a handler.
  /// A peer that has failed returns none, so the message is let through to fail there.
  static bool take_credit(Peer& peer, Lane lane, const Envelope& envelope) {
    std::size_t& spent = peer.credit_spent[index_of(lane)];
    if (spent + cost_of(envelope) > kWindow) return peer.failed();
    spent += cost_of(envelope);
    return true;
  }
  static bool has_credit(const Peer& peer, Lane lane, const Envelope& envelope) {
    return peer.credit_spent[index_of(lane)] + cost_of(envelope) <= kWindow;
  }
  /// For the peer's `OpQueue`: a message whose body `write(body)` fills in.
  template <class Write>
  static auto message_operation(Lane lane, Envelope envelope, const Write& write) {
    return [kind = record_kind(lane), envelope, write](OpQueue& queue) {
      if (!queue.may_send(0)) return Step::kBlocked;
      write(queue.writer().append(kind, bytes_of(envelope), envelope.body_bytes()));
      return Step::kDone;
    };
  }

  /// Lets the network take in the credits that peers return, for both lanes.
  static void accept_credits(Network& network);

  RemoteInbox(Network& network, Lane lane);

  [[nodiscard]] bool surely_empty() const noexcept {
    return next_ == draining_.size() && !has_arrivals_.load(std::memory_order_relaxed);
  }

  /// How often `poll` has taken all that had arrived.
  [[nodiscard]] std::uint64_t batches() const noexcept { return batches_; }

  /// Calls `deliver(source, envelope, body)` for a bounded number of messages, without the
  /// network's lock, and counts them. One thread at a time.
  template <class Deliver>
  int poll(const Deliver& deliver) {
    constexpr int kBudget = 1024;
    if (next_ == draining_.size()) take_arrivals();
    int delivered = 0;
    while (next_ != draining_.size() && delivered < kBudget) {
      const auto stored = load<Stored>(&draining_[next_]);
      std::byte* body = draining_.data() + next_ + sizeof stored;
      next_ += cost_of(stored.envelope);
      deliver(stored.source, stored.envelope, body);
      ++delivered;
      if (stored.returns_credit != 0) return_credit(stored.source, stored.returns_credit);
    }
    return delivered;
  }

 private:
  /// A sender that has run out has more than this outstanding, so it is sure to get some back.
  static constexpr std::size_t kCreditStep = kWindow / 4;

  struct alignas(Envelope::kAlignment) Stored {
    std::int32_t source;
    /// The credit that its source gets back once this message has been handled.
    std::uint32_t returns_credit;
    Envelope envelope;
  };
  static_assert(kCreditStep + sizeof(Stored) + Envelope::kMaxBodyBytes <= kWindow);

  void store(Peer& source, const Record& record);
  void take_arrivals();
  void return_credit(int source, std::uint32_t bytes);

  Network& network_;
  Lane lane_;
  /// Needs the network's lock. Allocations are 16-byte aligned, as bodies must be.
  std::vector<std::byte> arrivals_;
  std::atomic<bool> has_arrivals_ = false;
  std::vector<std::byte> draining_;
  std::size_t next_ = 0;
  std::uint64_t batches_ = 0;
};

}  // namespace farside
