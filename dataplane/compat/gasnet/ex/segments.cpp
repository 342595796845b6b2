// Segments: attaching, creating, binding and publishing them.

#include <gasnet_mk.h>
#include <sys/mman.h>

#include <cctype>
#include <mutex>

#include "compat/gasnet/ex/teams.hpp"
#include "compat/gasnet/startup.hpp"

namespace farside::gasnet {

std::array<std::atomic<core::Region*>, GASNET_MAXEPS> segment_tables;

namespace {

using Origin = farside_gex_segment::Origin;

farside_gex_segment& segment_of(gex_Segment_t segment) { return given(segment, "the segment"); }

void* address_of(const core::Region& part) { return reinterpret_cast<void*>(part.address); }

/// Sizes that would wrap stay too large for any host.
std::uint64_t whole_pages(std::uint64_t bytes) {
  return detail::saturated(1, GASNET_PAGESIZE - 1, bytes) / GASNET_PAGESIZE * GASNET_PAGESIZE;
}

void check_unbound(const farside_gex_ep& endpoint) {
  if (endpoint.segment != nullptr) {
    throw_error(ErrorCode::kAlreadyExists, "endpoint ", endpoint.index, " has a segment already");
  }
}

void* allocate_pages(std::uint64_t bytes) {
  if (bytes > gasnet_getMaxLocalSegmentSize()) {
    throw_error(ErrorCode::kInvalidArgument, "a segment of ", bytes, " bytes is more than the ",
                gasnet_getMaxLocalSegmentSize(), " of gasnet_getMaxLocalSegmentSize");
  }
  return map_zeros(bytes);
}

/// One endpoint's segment, as its owner tells a team. Its key is 0 where the endpoint has none.
struct Publication {
  std::uint64_t segment;
  std::uintptr_t address;
  std::uint64_t bytes;
  /// Those that fill up a shorter list keep this.
  std::uint64_t index = GASNET_MAXEPS;
};

void publish(const Team& team, std::span<const gex_EP_t> eps) {
  std::vector<Publication> own;
  for (gex_EP_t ep : eps) {
    const core::Region part =
        given(ep, "an endpoint").segment == nullptr ? core::Region() : ep->segment->part;
    own.push_back({part.segment, part.address, part.bytes, ep->index});
  }
  own.resize(team.all_reduce(own.size(), Max()));
  std::vector<Publication> all(own.size() * team.size());
  team.all_gather(own, all);
  for (std::size_t at = 0; at < all.size(); ++at) {
    const auto& [segment, address, bytes, index] = all[at];
    if (index >= GASNET_MAXEPS) continue;
    const int rank = team.job_rank(static_cast<int>(at / own.size()));
    core::Region& known =
        segment_at({static_cast<gex_Rank_t>(rank), static_cast<gex_EP_Index_t>(index)});
    // Other threads may be using one that is known.
    if (segment != known.segment) known = {{bytes, address}, segment, 0, rank};
  }
  // A handler may answer a faster rank with a long reply.
  team.barrier();
}

bool query_bound(gex_TM_t tm, gex_Rank_t rank, void** owneraddr_p, void** localaddr_p,
                 uintptr_t* size_p) {
  const core::Region& part = segment_at(location_of(tm, rank));
  if (part.bytes == 0) return false;
  store_unless_null(owneraddr_p, address_of(part));
  store_unless_null(localaddr_p, part.rank == state.job->rank() ? address_of(part) : part.direct);
  store_unless_null(size_p, part.bytes);
  return true;
}

}  // namespace

void* map_zeros(std::uint64_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) {
    throw_error(ErrorCode::kExhausted, "cannot map ", bytes, " bytes: ", std::strerror(errno));
  }
  return pages;
}

[[gnu::noinline]] std::span<core::Region> make_segment_table(gex_EP_Index_t index) {
  static std::mutex making;
  const std::lock_guard held(making);
  const int size = state.job->size();
  if (segment_tables[index] == nullptr) {
    auto* const table = new core::Region[size];
    for (int rank = 0; rank < size; ++rank) table[rank].rank = rank;
    segment_tables[index] = table;
  }
  return {segment_tables[index].load(), static_cast<std::size_t>(size)};
}

/// As node 0's environment has it, so that all nodes agree.
std::optional<GuestAccess> wanted_exposure() {
  const char* text = gasnet_getenv("FARSIDE_GASNET_EXPOSE");
  std::string word;
  for (const unsigned char letter : std::string_view(text == nullptr ? "" : text)) {
    if (std::isalnum(letter) != 0) word += static_cast<char>(std::tolower(letter));
  }
  if (word.empty() || word == "off") return std::nullopt;
  if (word == "readonly") return GuestAccess::kReadOnly;
  if (word == "readwrite") return GuestAccess::kReadWrite;
  throw_error(ErrorCode::kInvalidArgument,
              "FARSIDE_GASNET_EXPOSE must be off, read-only or read-write");
}

void attach_segment(std::uint64_t bytes) {
  const KeptFloatingPointFlags kept;
  const Job& job = joined_job();
  farside_gex_ep& primordial = endpoint_at(0);
  check_unbound(primordial);
  check_segment_size(bytes);
  const std::optional<GuestAccess> exposure = wanted_exposure();
  const Segment<std::byte> segment = job.allocate<std::byte>(bytes);
  if (exposure) job.expose("segment", segment, *exposure);
  const std::span<core::Region> parts = make_segment_table(0);
  std::ranges::copy(core::regions_of(job, segment), parts.begin());
  primordial.segment = new farside_gex_segment{parts[job.rank()], Origin::kAttached};
  map_windows();
}

}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

int gex_Segment_Attach(gex_Segment_t* segment_p, gex_TM_t tm, uintptr_t size) {
  return or_code(__func__, [=] {
    gex_Segment_t& result = given(segment_p, "segment_p");
    if (&member_of(tm) != &primordial_team()) {
      throw_error(ErrorCode::kInvalidArgument,
                  "the team must be the one that gex_Client_Init gave");
    }
    if (size == 0) throw_error(ErrorCode::kInvalidArgument, "a segment cannot have 0 bytes");
    attach_segment(whole_pages(size));
    result = endpoint_at(0).segment;
    state.job->quiesce();
  });
}

int gex_Segment_Create(gex_Segment_t* segment_p, gex_Client_t client, gex_Addr_t address,
                       uintptr_t length, gex_MK_t kind, gex_Flags_t flags) {
  return or_code(__func__, [&] {
    gex_Segment_t& result = given(segment_p, "segment_p");
    given(client, "the client");
    check_no_flags(flags);
    if (kind != GEX_MK_HOST)
      throw_error(ErrorCode::kInvalidArgument, "the kind must be GEX_MK_HOST");
    if (length == 0) throw_error(ErrorCode::kInvalidArgument, "a segment cannot have 0 bytes");
    const Origin origin = address == nullptr ? Origin::kAllocated : Origin::kClientsMemory;
    if (address == nullptr) address = allocate_pages(length = whole_pages(length));
    const core::Place place =
        joined_job().register_memory(std::span(static_cast<std::byte*>(address), length)).place();
    result = new farside_gex_segment{
        {{length, reinterpret_cast<std::uintptr_t>(address)}, place.segment, 0, place.rank},
        origin};
  });
}

void gex_Segment_Destroy(gex_Segment_t segment, gex_Flags_t flags) {
  or_die(__func__, [=] {
    check_no_flags(flags);
    const auto& [part, origin, cdata] = segment_of(segment);
    if (origin == Origin::kAttached) {
      throw_error(ErrorCode::kMisuse, "the attached segment lasts as long as the job");
    }
    for (farside_gex_ep& endpoint : endpoints()) {
      if (endpoint.segment != segment) continue;
      endpoint.segment = nullptr;
      segment_at({static_cast<gex_Rank_t>(part.rank), endpoint.index}) = {{}, 0, 0, part.rank};
    }
    state.job->deregister_memory(GlobalPtr<std::byte>(part.at(0)));
    if (origin == Origin::kAllocated) munmap(address_of(part), part.bytes);
    delete segment;
  });
}

FARSIDE_GEX_DEFINE_CDATA(Segment, segment, segment_of)

gex_Client_t gex_Segment_QueryClient(gex_Segment_t /*segment*/) { return &the_client(); }
gex_Flags_t gex_Segment_QueryFlags(gex_Segment_t /*segment*/) { return 0; }

void* gex_Segment_QueryAddr(gex_Segment_t segment) {
  return value_or_die(__func__, [=] { return address_of(segment_of(segment).part); });
}

uintptr_t gex_Segment_QuerySize(gex_Segment_t segment) {
  return value_or_die(__func__, [=] { return segment_of(segment).part.bytes; });
}

int gex_EP_BindSegment(gex_EP_t ep, gex_Segment_t segment, gex_Flags_t flags) {
  return or_code(__func__, [=] {
    check_no_flags(flags);
    check_unbound(given(ep, "the endpoint"));
    const core::Region& part = segment_of(segment).part;
    segment_at({static_cast<gex_Rank_t>(part.rank), ep->index}) = part;
    ep->segment = segment;
  });
}

int gex_EP_PublishBoundSegment(gex_TM_t tm, gex_EP_t* eps, size_t num_eps, gex_Flags_t flags) {
  return or_code(__func__, [=] {
    check_no_flags(flags);
    if (num_eps != 0) given(eps, "eps");
    publish(member_of(tm).team, {eps, num_eps});
  });
}

gex_Event_t gex_EP_QueryBoundSegmentNB(gex_TM_t tm, gex_Rank_t rank, void** owneraddr_p,
                                       void** localaddr_p, uintptr_t* size_p,
                                       gex_Flags_t /*flags*/) {
  or_die(__func__, [=] {
    if (!query_bound(tm, rank, owneraddr_p, localaddr_p, size_p)) store_unless_null(size_p, 0);
  });
  return GEX_EVENT_INVALID;
}

int gex_Segment_QueryBound(gex_TM_t tm, gex_Rank_t rank, void** owneraddr_p, void** localaddr_p,
                           uintptr_t* size_p) {
  return value_or_die(__func__,
                      [=] { return query_bound(tm, rank, owneraddr_p, localaddr_p, size_p); })
             ? 0
             : 1;
}

int gex_MK_Create(gex_MK_t* /*memkind_p*/, gex_Client_t /*client*/,
                  const gex_MK_Create_args_t* /*args*/, gex_Flags_t /*flags*/) {
  return or_code(__func__, [] {
    throw_error(ErrorCode::kInvalidArgument, "Farside has no memory kind but GEX_MK_HOST");
  });
}

void gex_MK_Destroy(gex_MK_t /*kind*/, gex_Flags_t /*flags*/) {
  or_die(__func__,
         [] { throw_error(ErrorCode::kInvalidArgument, "gex_MK_Create has made no such kind"); });
}
