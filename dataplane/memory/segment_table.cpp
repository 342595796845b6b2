#include "memory/segment_table.hpp"

#include <array>

namespace farside {
namespace {

using detail::kSegmentSlots;

// Static, so that a handle can still be checked after the job has finished.
constinit std::array<detail::SegmentSlot, kSegmentSlots> slots{};

}  // namespace

constinit detail::FastPath detail::fast_path{.slots = slots.data()};

SegmentTable::~SegmentTable() {
  while (!records_.empty()) remove(records_.begin()->second->key);
}

Network::Lock SegmentTable::exclude_network() const {
  return engine_.network() == nullptr ? Network::Lock() : engine_.network()->lock();
}

std::uint64_t SegmentTable::next_key() {
  if (records_.size() == kSegmentSlots) {
    fail(ErrorCode::kExhausted, "the job has ", kSegmentSlots,
         " live segments, which is the limit; free some, or allocate fewer and larger ones");
  }
  if (free_slots_.empty()) free_slots_.push_back(records_.size());
  return ++keys_made_ * kSegmentSlots + free_slots_.back();
}

SegmentRecord& SegmentTable::add(std::unique_ptr<SegmentRecord> record) {
  const Network::Lock held = exclude_network();
  const std::uint64_t slot = record->key % kSegmentSlots;
  free_slots_.pop_back();
  slots[slot] = {.key = record->key,
                 .windows = record->windows.data(),
                 .first_rank = static_cast<std::uint32_t>(placement_.neighbours().front()),
                 .window_count = static_cast<std::uint32_t>(record->windows.size()),
                 .record = record.get()};
  engine_.status().segments.add(1);
  engine_.status().segment_bytes.add(record->own.size());
  return *(records_[slot] = std::move(record));
}

void SegmentTable::remove(std::uint64_t key) {
  const std::uint64_t slot = key % kSegmentSlots;
  if (slots[slot].key != key) return;
  // Unmapped after the lock is gone, since that can take long.
  const std::unique_ptr<SegmentRecord> record = std::move(records_.extract(slot).mapped());
  const Network::Lock held = exclude_network();
  slots[slot] = {};
  free_slots_.push_back(slot);
  record->registration.reset();
  if (held) {
    for (Peer* peer : engine_.network()->connected()) peer->native_segments.erase(key);
  }
  engine_.status().segments.add(-1);
  engine_.status().segment_bytes.add(-record->own.size());
}

std::byte* SegmentTable::locate_word(const detail::Place& place, std::uint64_t width,
                                     const char* action) const {
  std::byte* address = locate(place, width, action);
  if (place.offset % width != 0) {
    fail(ErrorCode::kInvalidArgument, action, " at offset ", place.offset, " of rank ", place.rank,
         "'s segment is not aligned to its ", width, " bytes");
  }
  return address;
}

SegmentPart SegmentTable::part(std::uint64_t key, int rank) const {
  std::byte* direct = locate({.segment = key, .rank = rank}, 0, "a query");
  const SegmentRecord& record = find(key, "a query");
  return {.bytes = record.sizes[rank], .address = record.addresses[rank], .direct = direct};
}

void SegmentTable::fail_stale(std::uint64_t key, const char* action) {
  if (key == 0) {
    fail(ErrorCode::kStaleHandle, action, " uses a segment handle that was never allocated");
  }
  fail(ErrorCode::kStaleHandle, action, " uses segment ", key / kSegmentSlots,
       ", which has been freed");
}

void SegmentTable::fail_range(const detail::Place& place, std::uint64_t bytes, std::uint64_t size,
                              const char* action) {
  fail(ErrorCode::kOutOfRange, action, " of ", bytes, " bytes at offset ",
       place.offset == UINT64_MAX ? "2^64 or more" : concat(place.offset), " is outside rank ",
       place.rank, "'s segment of ", size, " bytes");
}

}  // namespace farside
