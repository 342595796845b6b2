#include "am/deferred_messages.hpp"

#include <algorithm>

#include "am/am_sender.hpp"

namespace farside {
namespace {

/// With about what the queue and the allocator need for one.
constexpr std::uint64_t deferred_cost(const Envelope& envelope) {
  return envelope.body_bytes() + 80;
}

}  // namespace

void DeferredMessages::check_room(std::uint64_t bytes) const {
  if (bytes_ + bytes <= limit_) return;
  fail(
      ErrorCode::kExhausted,
      "with this one, the messages that handlers have sent and their targets have no room for take "
      "more than the limit of ",
      format_bytes(limit_), "; call quiesce() more often, or raise FARSIDE_KEPT_BYTES");
}

std::byte* DeferredMessages::add(int rank, Lane lane, const Envelope& envelope) {
  // A writer may fill 16 bytes of payload, however short that is.
  Message message{++added_, envelope,
                  std::vector<std::byte>(envelope.body_bytes() + Envelope::kAlignment)};
  std::byte* const body = queues_[{rank, lane}].emplace_back(std::move(message)).body.data();
  bytes_ += deferred_cost(envelope);
  engine_.set_deferred(this);
  am_sender_.allow_rings(false);
  return body;
}

void DeferredMessages::send_all_to(int rank) {
  std::optional<std::uint64_t> last;
  engine_.wait({telemetry::WaitCause::kBackPressure, static_cast<std::uint64_t>(rank)}, [&] {
    if (!last) last = added_;
    const auto queue = queues_.find({rank, Lane::kRequest});
    return queue == queues_.end() || queue->second.front().number > *last;
  });
}

void DeferredMessages::drop_for(std::span<const int> ranks) {
  std::erase_if(queues_, [&](const auto& queue) {
    if (!std::ranges::binary_search(ranks, queue.first.first)) return false;
    for (const Message& message : queue.second) bytes_ -= deferred_cost(message.envelope);
    return true;
  });
}

void DeferredMessages::note_owed(int rank, int change) {
  if ((owed_[rank] += change) == 0) owed_.erase(rank);
}

bool DeferredMessages::has_any_for(const Membership& members) const {
  return std::any_of(queues_.begin(), queues_.end(),
                     [&](const auto& queue) { return members.rank_of(queue.first.first) >= 0; }) ||
         std::any_of(owed_.begin(), owed_.end(),
                     [&](const auto& owed) { return members.rank_of(owed.first) >= 0; });
}

bool DeferredMessages::advance() {
  const std::uint64_t before = bytes_;
  for (auto entry = queues_.begin(); entry != queues_.end();) {
    const auto [rank, lane] = entry->first;
    std::deque<Message>& queue = entry->second;
    for (; !queue.empty(); queue.pop_front()) {
      const Envelope envelope = queue.front().envelope;
      const Bytes body = Bytes(queue.front().body).first(envelope.body_bytes());
      if (!am_sender_.try_send(lane, rank, envelope, envelope.payload_bytes,
                               [body](std::byte* to) { copy_bytes(to, body); })) {
        break;
      }
      bytes_ -= deferred_cost(envelope);
    }
    entry = queue.empty() ? queues_.erase(entry) : std::next(entry);
  }
  if (queues_.empty()) {
    engine_.set_deferred(nullptr);
    am_sender_.allow_rings(true);
  }
  return bytes_ != before;
}

}  // namespace farside
