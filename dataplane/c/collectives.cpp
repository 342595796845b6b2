// farside.h: collectives.

#include <cstdlib>
#include <memory>
#include <numeric>

#include "c/arguments.hpp"

using namespace farside;
using namespace farside::c;

namespace {

/// One rank's block in a collective call.
struct TypedCount {
  TypedCount(uint64_t count, farside_type type)
      : element(element_of(type)), bytes(detail::saturated(count, element.bytes)) {}

  /// The bytes of all ranks' blocks, at a rank that `has` them.
  [[nodiscard]] uint64_t of_all(farside_team team, bool has = true) const {
    return has ? detail::saturated(bytes, team_of(team).size()) : 0;
  }
  [[nodiscard]] detail::Reduction reduction(farside_operation operation) const {
    return core::built_in_reduction(
        element, one_of<core::Operator>(operation, FARSIDE_SUM, FARSIDE_XOR, "operation"));
  }

  core::Element element;
  uint64_t bytes;
};

std::vector<detail::From> blocks_at(farside_team team, const void* from, const uint64_t* counts,
                                    core::Element element) {
  std::vector<detail::From> blocks;
  for (const uint64_t count : span_of(counts, team_of(team).size(), "counts")) {
    blocks.push_back(source(from, detail::saturated(count, element.bytes)));
    from = std::to_address(blocks.back().end());
  }
  return blocks;
}

/// Gives the caller what `collective(make_room)` brings. Returns its count of elements.
template <class Collective>
uint64_t receive_blocks(core::Element element, void** to, uint64_t* counts,
                        const Collective& collective) {
  required(to, "to") = nullptr;
  std::unique_ptr<std::byte[]> room;
  uint64_t total = 0;
  collective([&](std::span<const uint64_t> sizes) {
    for (std::size_t rank = 0; counts != nullptr && rank < sizes.size(); ++rank) {
      counts[rank] = sizes[rank] / element.bytes;
    }
    total = std::reduce(sizes.begin(), sizes.end());
    room = std::make_unique_for_overwrite<std::byte[]>(total);
    return room.get();
  });
  *to = room.release();
  return total / element.bytes;
}

}  // namespace

farside_status farside_barrier(farside_team team) {
  return status_of([&] { return core::barrier(team); });
}

farside_status farside_quiesce(farside_team team) {
  return status_of([&] { team_of(team).quiesce(); });
}

farside_status farside_broadcast(farside_team team, void* data, uint64_t count, farside_type type,
                                 int32_t root, farside_request* request) {
  return status_of([&] {
    const TypedCount block(count, type);
    const detail::To all = destination(data, block.bytes);
    if (request == nullptr) return detail::broadcast(team, all, block.element.type, root);
    hand_over(core::start_broadcast(team, all, root, block.element.type), request).or_throw();
  });
}

farside_status farside_reduce(farside_team team, const void* from, void* to, uint64_t count,
                              farside_type type, farside_operation operation, int32_t root,
                              farside_request* request) {
  return status_of([&] {
    const TypedCount block(count, type);
    const detail::From own = source(from, block.bytes);
    const detail::To result = destination(to, team_of(team).rank() == root ? block.bytes : 0);
    const detail::Reduction how = block.reduction(operation);
    if (request == nullptr) return detail::reduce(team, own, result, how, root);
    hand_over(core::start_reduce(team, own, result, how, nullptr, root), request).or_throw();
  });
}

farside_status farside_all_reduce(farside_team team, const void* from, void* to, uint64_t count,
                                  farside_type type, farside_operation operation,
                                  farside_request* request) {
  return status_of([&] {
    const TypedCount block(count, type);
    const detail::From own = source(from, block.bytes);
    const detail::To result = destination(to, block.bytes);
    const detail::Reduction how = block.reduction(operation);
    if (request == nullptr) return detail::all_reduce(team, own, result, how);
    hand_over(core::start_all_reduce(team, own, result, how, nullptr), request).or_throw();
  });
}

farside_status farside_scan(farside_team team, const void* from, void* to, uint64_t count,
                            farside_type type, farside_operation operation) {
  return status_of([&] {
    const TypedCount block(count, type);
    detail::scan(team, source(from, block.bytes), destination(to, block.bytes),
                 block.reduction(operation));
  });
}

farside_status farside_gather(farside_team team, const void* from, void* to, uint64_t count,
                              farside_type type, int32_t root) {
  return status_of([&] {
    const TypedCount block(count, type);
    detail::gather(team, source(from, block.bytes),
                   destination(to, block.of_all(team, team_of(team).rank() == root)),
                   block.element.type, root);
  });
}

farside_status farside_all_gather(farside_team team, const void* from, void* to, uint64_t count,
                                  farside_type type) {
  return status_of([&] {
    const TypedCount block(count, type);
    detail::all_gather(team, source(from, block.bytes), destination(to, block.of_all(team)),
                       block.element.type);
  });
}

farside_status farside_scatter(farside_team team, const void* from, void* to, uint64_t count,
                               farside_type type, int32_t root) {
  return status_of([&] {
    const TypedCount block(count, type);
    detail::scatter(team, source(from, block.of_all(team, team_of(team).rank() == root)),
                    destination(to, block.bytes), block.element.type, root);
  });
}

farside_status farside_all_to_all(farside_team team, const void* from, void* to, uint64_t count,
                                  farside_type type) {
  return status_of([&] {
    const TypedCount block(count, type);
    detail::all_to_all(team, source(from, block.of_all(team)), destination(to, block.of_all(team)),
                       block.element);
  });
}

farside_status farside_gatherv(farside_team team, const void* from, uint64_t count,
                               farside_type type, int32_t root, void** to, uint64_t* to_counts) {
  return status_of([&] {
    const TypedCount block(count, type);
    receive_blocks(block.element, to, to_counts, [&](detail::MakeRoom make_room) {
      detail::gatherv(team, source(from, block.bytes), make_room, block.element, root);
    });
  });
}

farside_status farside_all_gatherv(farside_team team, const void* from, uint64_t count,
                                   farside_type type, void** to, uint64_t* to_counts) {
  return status_of([&] {
    const TypedCount block(count, type);
    receive_blocks(block.element, to, to_counts, [&](detail::MakeRoom make_room) {
      detail::all_gatherv(team, source(from, block.bytes), make_room, block.element);
    });
  });
}

farside_status farside_scatterv(farside_team team, const void* from, const uint64_t* counts,
                                farside_type type, int32_t root, void** to, uint64_t* to_count) {
  return status_of([&] {
    uint64_t& received = required(to_count, "to_count");
    const core::Element element = element_of(type);
    std::vector<detail::From> blocks;
    if (team_of(team).rank() == root) blocks = blocks_at(team, from, counts, element);
    received = receive_blocks(element, to, nullptr, [&](detail::MakeRoom make_room) {
      detail::scatterv(team, blocks, make_room, element, root);
    });
  });
}

farside_status farside_all_to_allv(farside_team team, const void* from, const uint64_t* counts,
                                   farside_type type, void** to, uint64_t* to_counts) {
  return status_of([&] {
    const core::Element element = element_of(type);
    const std::vector<detail::From> blocks = blocks_at(team, from, counts, element);
    receive_blocks(element, to, to_counts, [&](detail::MakeRoom make_room) {
      detail::all_to_allv(team, blocks, make_room, element);
    });
  });
}

void farside_release(void* memory) { delete[] static_cast<std::byte*>(memory); }
