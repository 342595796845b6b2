#include "messaging/messenger.hpp"

namespace farside {

Messenger::Messenger(Engine& engine)
    : engine_(engine),
      placement_(engine.placement()),
      outboxes_{shm::Outbox(engine.mailboxes(), placement_.local_index(), Lane::kRequest),
                shm::Outbox(engine.mailboxes(), placement_.local_index(), Lane::kReply)},
      first_near_(placement_.neighbours().front()),
      near_traffic_{
          &engine.status().traffic_of(host::Route::kSharedMemory, host::Operation::kRequest),
          &engine.status().traffic_of(host::Route::kSharedMemory, host::Operation::kReply)} {
  const std::span<const int> neighbours = placement_.neighbours();
  if (!engine.several_threads() && !engine.log().on() &&
      neighbours.back() - first_near_ + 1 == std::ssize(neighbours)) {
    near_count_ = static_cast<std::uint32_t>(neighbours.size());
  }
}

}  // namespace farside
