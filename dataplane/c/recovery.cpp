// farside.h: lost hosts and checkpoints.

#include <farside/checkpoint.hpp>

#include "c/arguments.hpp"

using namespace farside;
using namespace farside::c;

struct farside_checkpoint {
  Checkpoint checkpoint;
};

namespace {

void hand_over_ranks(const std::vector<int>& ranks, void** to, int32_t* count) {
  if (count != nullptr) *count = static_cast<int32_t>(ranks.size());
  if (to == nullptr) return;
  const std::span bytes = std::as_bytes(std::span(ranks));
  auto room = std::make_unique_for_overwrite<std::byte[]>(bytes.size());
  std::ranges::copy(bytes, room.get());
  *to = room.release();
}

std::vector<Checkpointed> checkpointed(const farside_checkpointed* data, int32_t count) {
  std::vector<Checkpointed> all;
  for (const farside_checkpointed& each : span_of(data, count, "data")) {
    if (each.array == nullptr) {
      all.emplace_back(each.segment, element_of(each.type), nullptr);
    } else {
      all.emplace_back(each.array->handle.key, each.array->element,
                       each.array->handle.distribution);
    }
  }
  return all;
}

}  // namespace

farside_status farside_agree(farside_team team, int32_t consent, int32_t* all, void** lost,
                             int32_t* lost_count) {
  return status_of([&] {
    int32_t& answer = required(all, "all");
    const Agreement agreement = team_of(team).agree(consent != 0);
    answer = agreement.all ? 1 : 0;
    hand_over_ranks(agreement.lost, lost, lost_count);
  });
}

farside_status farside_acknowledge_losses(void** lost, int32_t* lost_count) {
  return status_of(
      [&] { hand_over_ranks(core::joined_job().acknowledge_losses(), lost, lost_count); });
}

farside_status farside_revoke(farside_team team) {
  return status_of([&] { team_of(team).revoke(); });
}

farside_status farside_shrink(farside_team team, farside_team* survivors) {
  return status_of([&] {
    farside_team& made = required(survivors, "survivors");
    made = team_of(team).shrink().key();
  });
}

farside_status farside_regrow(farside_team* living) {
  return status_of([&] {
    farside_team& made = required(living, "living");
    made = core::joined_job().regrow().key();
  });
}

farside_status farside_is_replacement(int32_t* is_replacement) {
  return status_of([&] {
    required(is_replacement, "is_replacement") = core::joined_job().is_replacement() ? 1 : 0;
  });
}

farside_status farside_waiting_hosts(int32_t* count) {
  return status_of([&] { required(count, "count") = core::joined_job().waiting_hosts(); });
}

farside_status farside_create_checkpoint(int32_t copies, const char* file,
                                         farside_checkpoint** checkpoint) {
  return status_of([&] {
    farside_checkpoint*& made = required(checkpoint, "checkpoint");
    if (file != nullptr && *file == '\0') fail(ErrorCode::kInvalidArgument, "`file` is empty");
    made = new farside_checkpoint{Checkpoint({copies, file == nullptr ? "" : file})};
  });
}

void farside_free_checkpoint(farside_checkpoint* checkpoint) { delete checkpoint; }

farside_status farside_save(farside_checkpoint* checkpoint, const farside_checkpointed* data,
                            int32_t count, uint64_t label) {
  return status_of([&] {
    required(checkpoint, "checkpoint").checkpoint.save(checkpointed(data, count), label);
  });
}

farside_status farside_restore(farside_checkpoint* checkpoint, const farside_checkpointed* data,
                               int32_t count, int32_t* found, uint64_t* label) {
  return status_of([&] {
    int32_t& answer = required(found, "found");
    const std::optional<uint64_t> saved =
        required(checkpoint, "checkpoint").checkpoint.restore(checkpointed(data, count));
    answer = saved ? 1 : 0;
    if (saved && label != nullptr) *label = *saved;
  });
}

farside_status farside_saved_shape(farside_checkpoint* checkpoint, farside_team team, int32_t index,
                                   int64_t* shape, int32_t* dimensions) {
  return status_of([&] {
    const std::span extents = span_of(shape, kMaxArrayDimensions, "shape");
    required(dimensions, "dimensions") = 0;
    const std::optional<CheckpointContents> contents =
        required(checkpoint, "checkpoint").checkpoint.contents(team_of(team));
    if (!contents || static_cast<std::size_t>(index) >= contents->shapes.size()) return;
    const Index& saved = contents->shapes[index];
    for (std::size_t at = 0; at < saved.size(); ++at) extents[at] = saved[at];
    *dimensions = static_cast<int32_t>(saved.size());
  });
}
