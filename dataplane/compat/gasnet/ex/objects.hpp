#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string>

#include "compat/gasnet/state.hpp"

// NOLINTBEGIN(readability-identifier-naming): C names

/// A process has one.
struct farside_gex_client {
  std::string name;
  gex_Flags_t flags = 0;
  const void* cdata = nullptr;
};

struct farside_gex_segment {
  enum class Origin { kAttached, kClientsMemory, kAllocated };

  farside::core::Region part;
  Origin origin;
  const void* cdata = nullptr;
};

/// GASNet-EX has no call that destroys one.
struct farside_gex_ep {
  gex_EP_Index_t index = 0;
  gex_Flags_t flags = 0;
  gex_Segment_t segment = nullptr;
  const void* cdata = nullptr;
  /// By the remote index, each made on first use.
  std::array<std::atomic<gex_TM_t>, GASNET_MAXEPS> pairs{};
};

// NOLINTEND(readability-identifier-naming)

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

farside_gex_client& the_client();

/// One of this process's. Throws if it has not been created.
farside_gex_ep& endpoint_at(gex_EP_Index_t index);
std::span<farside_gex_ep> endpoints();

/// For each index, the segments of the endpoints that have it, by the job's rank. One that is not
/// known has no key. A table is null until it is first needed, and then lasts.
extern std::array<std::atomic<core::Region*>, GASNET_MAXEPS> segment_tables;
std::span<core::Region> make_segment_table(gex_EP_Index_t index);

/// `location` must be one of the job's.
inline core::Region& segment_at(gex_EP_Location_t location) {
  core::Region* table = segment_tables[location.gex_ep_index].load(std::memory_order_acquire);
  return (table != nullptr ? table
                           : make_segment_table(location.gex_ep_index).data())[location.gex_rank];
}

/// Pages that take no memory until they are written. Throws if there is no room.
void* map_zeros(std::uint64_t bytes);

/// Collective: allocates the primordial endpoints' segments. `bytes` is a multiple of a page. The
/// caller must then `quiesce`, so that no message comes to a node that lacks the addresses.
void attach_segment(std::uint64_t bytes);

/// What FARSIDE_GASNET_EXPOSE asks for.
std::optional<GuestAccess> wanted_exposure();

}  // namespace farside::gasnet
#pragma GCC visibility pop

// Defines the calls for an object's client data. `handle` is their parameter's name.
#define FARSIDE_GEX_DEFINE_CDATA(Kind, handle, object_of)                                  \
  void gex_##Kind##_SetCData(gex_##Kind##_t handle, const void* value) {                   \
    farside::gasnet::or_die(__func__, [=] { object_of(handle).cdata = value; });           \
  }                                                                                        \
  void* gex_##Kind##_QueryCData(gex_##Kind##_t handle) {                                   \
    return const_cast<void*>(                                                              \
        farside::gasnet::value_or_die(__func__, [=] { return object_of(handle).cdata; })); \
  }
