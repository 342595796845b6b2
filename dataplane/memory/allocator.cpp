#include "memory/allocator.hpp"

#include <algorithm>
#include <exception>

namespace farside {
namespace {

/// Larger sizes are counted as this, so that their sums cannot wrap. No host has the room for it.
constexpr std::uint64_t kImpossibleBytes = std::uint64_t{1} << 50;

std::uint64_t whole_pages(std::uint64_t bytes) {
  return round_up(std::min(bytes, kImpossibleBytes), page_size());
}

}  // namespace

std::uint64_t Allocator::allocate(std::uint64_t bytes, const Agreement& agreement) {
  Collectives::Call call(parts_.collectives, Collective::kAllocate);
  auto made = std::make_unique<SegmentRecord>();
  made->sizes = gather_sizes(call, bytes, agreement);
  made->addresses.resize(made->sizes.size());
  const std::uint64_t key = made->key = parts_.segments.next_key();

  std::uint64_t node_bytes = 0;
  for (const int rank : placement_.neighbours()) node_bytes += whole_pages(made->sizes[rank]);
  made->arena_offset = reserve(call, node_bytes);

  // In the table before the last meeting, after which a faster rank may already put to it.
  SegmentRecord* record = nullptr;
  std::exception_ptr failure;
  try {
    map(*made, node_bytes);
    record = &parts_.segments.add(std::move(made));
  } catch (const Error&) {
    failure = std::current_exception();
  }
  call.gather({record == nullptr,
               record == nullptr ? 0 : reinterpret_cast<std::uintptr_t>(record->own.data())});
  for (int rank = 0; rank < placement_.size(); ++rank) {
    if (call.entry_of(rank)[0] == 0) continue;
    parts_.segments.remove(key);
    if (leads()) parts_.arena.unreserve(node_bytes);
    if (failure) std::rethrow_exception(failure);
    fail(ErrorCode::kExhausted, "allocate failed because rank ", rank,
         " could not map its host's part of the segment; that rank's error says why");
  }
  for (int rank = 0; rank < placement_.size(); ++rank) {
    record->addresses[rank] = call.entry_of(rank)[1];
  }
  return key;
}

std::vector<std::uint64_t> Allocator::gather_sizes(Collectives::Call& call, std::uint64_t bytes,
                                                   const Agreement& agreement) {
  // The first table belongs to the job's start, and goes through the control service as the
  // addresses do. A running job does not wait for that service.
  if (!(first_ ? call.meet(agreement.id) : call.gather({bytes}, agreement.id))) {
    fail(ErrorCode::kMismatch, agreement.otherwise, " on another rank");
  }
  std::vector<std::uint64_t> sizes(placement_.size());
  if (!std::exchange(first_, false)) {
    for (int rank = 0; rank < placement_.size(); ++rank) sizes[rank] = call.entry_of(rank)[0];
    return sizes;
  }
  Session& session = parts_.engine.session();
  session.ask(
      host::Exchange{.contribution = {reinterpret_cast<const char*>(&bytes), sizeof bytes}});
  std::optional<host::Gathered> table;
  parts_.engine.wait({.cause = host::WaitCause::kControl, .handles_requests = false},
                     [&] { return (table = session.take_exchanged()).has_value(); });
  for (int rank = 0; rank < placement_.size(); ++rank) {
    sizes[rank] = load<std::uint64_t>((*table)[rank].data());
  }
  return sizes;
}

std::uint64_t Allocator::reserve(Collectives::Call& call, std::uint64_t node_bytes) {
  constexpr std::uint64_t kRefused = UINT64_MAX;
  std::optional<std::uint64_t> offset;
  MemoryRoom room;
  if (leads()) offset = parts_.arena.reserve(node_bytes, room);
  call.gather({offset.value_or(kRefused), node_bytes, room.bytes, room.cgroup_limit});

  for (int node = 0; node < placement_.node_count(); ++node) {
    const int leader = placement_.leader_of(node);
    const auto [granted, wanted, left, cgroup_limit] = call.entry_of(leader);
    if (granted != kRefused) continue;
    if (offset) parts_.arena.unreserve(node_bytes);
    fail(ErrorCode::kExhausted, "allocate wants ", wanted >= kImpossibleBytes ? "at least " : "",
         format_bytes(wanted), " on rank ", leader, "'s host, where ",
         cgroup_limit == 0 ? "the host's available memory"
                           : "the cgroup's limit of " + format_bytes(cgroup_limit),
         " leaves ", format_bytes(left));
  }
  return call.entry_of(placement_.neighbours().front())[0];
}

void Allocator::map(SegmentRecord& record, std::uint64_t node_bytes) const {
  record.mapping = parts_.arena.map(record.arena_offset, node_bytes);
  const std::span<const int> neighbours = placement_.neighbours();
  record.windows.resize(neighbours.back() - neighbours.front() + 1);
  std::byte* next = record.mapping.data();
  for (const int rank : neighbours) {
    const std::uint64_t size = record.sizes[rank];
    if (size == 0) continue;
    Doorbell& doorbell = parts_.engine.mailboxes()[placement_.local_index(rank)].doorbell;
    record.windows[rank - neighbours.front()] = {next, size, &doorbell.word()};
    if (rank == placement_.rank()) record.own = {next, size};
    next += whole_pages(size);
  }
  prefer_own_numa_node(record.own.data(), record.own.size());
  if (parts_.native && !record.own.empty()) {
    const Network::Lock held = parts_.engine.network()->lock();
    record.registration = parts_.engine.network()->wire().register_memory(record.own);
  }
}

void Allocator::free(std::uint64_t key) {
  const SegmentRecord& record = SegmentTable::find(key, "free");
  Collectives::Call call(parts_.collectives, Collective::kFree);
  if (!call.meet(static_cast<std::uint32_t>(key / detail::kSegmentSlots))) {
    fail(ErrorCode::kMismatch, "free of segment ", key / detail::kSegmentSlots,
         " here, and of another segment on another rank");
  }
  // A long message's handler, or any other, may still be about to use the segment.
  call.drain_messages();

  const std::uint64_t own_bytes = whole_pages(record.own.size());
  const std::uint64_t own_offset =
      own_bytes == 0 ? 0 : record.arena_offset + (record.own.data() - record.mapping.data());
  if (leads()) parts_.arena.unreserve(record.mapping.size());
  parts_.segments.remove(key);
  parts_.arena.discard(own_offset, own_bytes);
}

std::uint64_t Allocator::local_limit() const {
  const std::uint64_t room = parts_.arena.room().bytes;
  // Page tables, and whatever else the host does until the allocation, need some of it.
  const std::uint64_t share = (room - room / 16) / parts_.ranks_on_host;
  return share - share % page_size();
}

std::uint64_t Allocator::limit() {
  Collectives::Call call(parts_.collectives, Collective::kSegmentLimit);
  // First, so that every rank of this host has let go of what it freed before.
  call.meet();
  call.gather({leads() ? local_limit() : 0});
  std::uint64_t least = UINT64_MAX;
  for (int node = 0; node < placement_.node_count(); ++node) {
    least = std::min(least, call.entry_of(placement_.leader_of(node))[0]);
  }
  return least;
}

}  // namespace farside
