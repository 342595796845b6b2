#include "am/am_sender.hpp"

namespace farside {

AmSender::AmSender(ProgressEngine& engine)
    : engine_(engine),
      placement_(engine.placement()),
      outboxes_{shm::Outbox(engine.mailboxes(), placement_.local_index(), Lane::kRequest),
                shm::Outbox(engine.mailboxes(), placement_.local_index(), Lane::kReply)},
      first_local_(placement_.neighbours().front()),
      local_traffic_{&engine.status().traffic_of(telemetry::Route::kSharedMemory,
                                                 telemetry::Operation::kRequest),
                     &engine.status().traffic_of(telemetry::Route::kSharedMemory,
                                                 telemetry::Operation::kReply)} {
  const std::span<const int> neighbours = placement_.neighbours();
  if (!engine.several_threads() && !engine.log().on() &&
      neighbours.back() - first_local_ + 1 == std::ssize(neighbours)) {
    local_count_ = static_cast<std::uint32_t>(neighbours.size());
  }
}

}  // namespace farside
