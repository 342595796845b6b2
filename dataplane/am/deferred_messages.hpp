#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "progress/engine.hpp"
#include "topology/membership.hpp"

namespace farside {

class AmSender;

/// Messages that handlers have sent to a rank that had no room. A handler cannot wait for that,
/// since its target may be in a handler that waits for this rank. Later polls and waits send them,
/// in their order. Every call but the first two needs the engine's lock.
class DeferredMessages final : ProgressEngine::Background {
 public:
  DeferredMessages(AmSender& am_sender, ProgressEngine& engine, std::uint64_t limit)
      : am_sender_(am_sender), engine_(engine), limit_(limit) {}

  [[nodiscard]] bool empty() const noexcept { return bytes_.load(std::memory_order_relaxed) == 0; }
  /// Waits until the requests that are here for `rank` have left, so that no later one passes them.
  void send_all_to(int rank);

  [[nodiscard]] bool has_any_for(int rank, Lane lane) const {
    return !queues_.empty() && queues_.contains({rank, lane});
  }

  /// Throws unless messages with `bytes` of payload in all may be added.
  void check_room(std::uint64_t bytes) const;
  /// Returns the new message's body, to be filled in.
  std::byte* add(int rank, Lane lane, const Envelope& envelope);

  void drop_for(std::span<const int> ranks);

  /// Counts the answers that this rank will send to `rank` once it has a result for them.
  void note_owed(int rank, int change);

  /// Whether a message for one of `members` is waiting or owed.
  [[nodiscard]] bool has_any_for(const Membership& members) const;

 private:
  struct Message {
    std::uint64_t number;
    Envelope envelope;
    std::vector<std::byte> body;
  };

  bool advance() override;

  AmSender& am_sender_;
  ProgressEngine& engine_;
  std::uint64_t limit_;
  std::atomic<std::uint64_t> bytes_ = 0;
  std::uint64_t added_ = 0;
  /// Neither has an entry that is empty or 0.
  std::map<std::pair<int, Lane>, std::deque<Message>> queues_;
  std::map<int, std::int64_t> owed_;
};

}  // namespace farside
