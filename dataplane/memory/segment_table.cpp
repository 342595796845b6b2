#include "memory/segment_table.hpp"

#include <algorithm>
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

SegmentRecord& SegmentTable::add(std::unique_ptr<SegmentRecord> record) {
  const ProgressEngine::Lock one_thread = engine_.lock();
  const Network::Lock held = exclude_network();
  const std::uint64_t slot = record->key % kSegmentSlots;
  const std::span<const int> members = record->team->members().table();
  slots[slot] = {
      .key = record->key,
      .windows = record->windows.data(),
      .first_rank = static_cast<std::uint32_t>(record->first_window_rank),
      .window_count = record->is_scattered ? 0 : static_cast<std::uint32_t>(record->windows.size()),
      .members = members.data(),
      .member_count = static_cast<std::uint32_t>(members.size()),
      .is_scattered = record->is_scattered,
      .record = record.get()};
  last_number_ = std::max(last_number_.load(), segment_number(record->key));
  engine_.status().segments.add(1);
  engine_.status().segment_bytes.add(record->own.size());
  return *(records_[slot] = std::move(record));
}

std::unique_ptr<SegmentRecord> SegmentTable::take(std::uint64_t key) {
  const std::uint64_t slot = key % kSegmentSlots;
  const ProgressEngine::Lock one_thread = engine_.lock();
  const Network::Lock held = exclude_network();
  std::unique_ptr<SegmentRecord> record = std::move(records_.extract(slot).mapped());
  slots[slot] = {};
  if (held) {
    for (Peer* peer : engine_.network()->connected()) peer->rdma_segments.erase(key);
  }
  engine_.status().segments.add(-1);
  engine_.status().segment_bytes.add(-record->own.size());
  return record;
}

void SegmentTable::discard(std::unique_ptr<SegmentRecord> record) const {
  if (engine_.network() == nullptr) return;
  Network::Lock held = exclude_network();
  record->registration.reset();
  // Unmapping can take long.
  held.unlock();
  record.reset();
  held.lock();
  engine_.network()->sessions().transport().unpin_freed_memory();
}

void SegmentTable::remove(std::uint64_t key) {
  discard(take(key));
  const ProgressEngine::Lock held = engine_.lock();
  last_freed_number_ = std::max(last_freed_number_.load(), segment_number(key));
  claims_.release(key % kSegmentSlots);
}

std::vector<std::uint64_t> SegmentTable::keys_of(const Collectives& team) const {
  const ProgressEngine::Lock held = engine_.lock();
  std::vector<std::uint64_t> keys;
  for (const auto& [slot, record] : records_) {
    if (record->team == &team) keys.push_back(record->key);
  }
  std::sort(keys.rbegin(), keys.rend());
  return keys;
}

void SegmentTable::forget_parts_at(std::span<const int> job_ranks) {
  const ProgressEngine::Lock held = engine_.lock();
  for (const auto& [slot, record] : records_) {
    for (const int rank : job_ranks) {
      const int member = record->team->members().rank_of(rank);
      if (member < 0) continue;
      const std::lock_guard fetching(fetched_mutex_);
      (record->parts.empty() ? record->fetched[rank] : record->parts[member]).bytes = 0;
      record->least_bytes = 0;
      record->is_even = false;
    }
  }
}

detail::Place SegmentTable::register_memory(std::span<std::byte> memory) {
  return {.segment = registrations_.add(memory, engine_.doorbell().word()),
          .rank = placement_.rank()};
}

void SegmentTable::deregister_memory(const detail::Place& place) {
  if (!is_registered(place.segment) || place.rank != placement_.rank()) {
    fail(ErrorCode::kInvalidArgument,
         "deregister_memory takes a pointer that this rank's register_memory has returned");
  }
  // Other ranks' accesses are applied under one of these.
  const ProgressEngine::Lock one_thread = engine_.lock();
  const Network::Lock held = exclude_network();
  registrations_.remove(place.segment);
}

std::byte* SegmentTable::locate_registered(const detail::Place& place, std::uint64_t bytes,
                                           const char* action) const {
  if (!is_registered(place.segment)) fail_stale(place.segment, action);
  placement_.check_rank(place.rank, action);
  if (place.rank != placement_.rank()) return nullptr;
  const detail::Window& window = registrations_.find(place.segment, action);
  if (place.offset > window.size || bytes > window.size - place.offset) {
    fail(ErrorCode::kOutOfRange, action, " of ", bytes, " bytes at offset ", place.offset,
         " is outside the ", window.size, " bytes that rank ", place.rank, " has registered");
  }
  return window.base + place.offset;
}

std::byte* SegmentTable::locate_word(const detail::Place& place, std::uint64_t width,
                                     const char* action) const {
  std::byte* address = locate(place, width, action);
  // A segment begins on a page, and registered memory anywhere.
  if ((is_registered(place.segment) ? reinterpret_cast<std::uintptr_t>(address) : place.offset) %
          width !=
      0) {
    fail(ErrorCode::kInvalidArgument, action, " at offset ", place.offset, " of rank ", place.rank,
         "'s segment is not aligned to its ", width, " bytes");
  }
  return address;
}

SegmentRecord::Part SegmentTable::part_of(const SegmentRecord& record, int member) const {
  if (!record.parts.empty()) return record.parts[member];
  if (const int index = record.team->members().placement().local_index(member); index >= 0) {
    return {record.node_sizes[index], record.node_addresses[index]};
  }
  const int rank = record.team->members().job_rank(member);
  std::unordered_map<int, SegmentRecord::Part>& fetched = find(record.key, "a query").fetched;
  std::unique_lock held(fetched_mutex_);
  if (const auto known = fetched.find(rank); known != fetched.end()) return known->second;
  held.unlock();
  const SegmentRecord::Part part = fetch_part(record.key, rank);
  held.lock();
  return fetched.try_emplace(rank, part).first->second;
}

std::uint64_t SegmentTable::size_for(const SegmentRecord& record, int member,
                                     std::uint64_t end) const {
  if (const int index = record.team->members().placement().local_index(member); index >= 0) {
    return record.node_sizes[index];
  }
  const std::uint64_t least = record.least_bytes;
  return record.parts.empty() && (end <= least || record.is_even) ? least
                                                                  : part_of(record, member).bytes;
}

SegmentPart SegmentTable::part(std::uint64_t key, int rank) const {
  std::byte* direct = locate({.segment = key, .rank = rank}, 0, "a query");
  const SegmentRecord& record = find(key, "a query");
  const auto [bytes, address] = part_of(record, member_of(record, rank, "a query"));
  return {.bytes = bytes, .address = address, .direct = direct};
}

void SegmentTable::fail_stale(std::uint64_t key, const char* action) {
  if (key == 0) {
    fail(ErrorCode::kStaleHandle, action, " uses a segment handle that was never allocated");
  }
  fail(ErrorCode::kStaleHandle, action, " uses segment ", segment_number(key),
       ", which has been freed or belongs to a team that this rank is not in");
}

void SegmentTable::fail_outsider(const SegmentRecord& record, int rank, const char* action) const {
  placement_.check_rank(rank, action);
  fail(ErrorCode::kOutOfRange, action, " names the job's rank ", rank,
       ", which is not in the team of segment ", segment_number(record.key));
}

const detail::Window* detail::find_scattered_window(std::uint64_t segment, int rank) noexcept {
  const auto& record = *static_cast<SegmentRecord*>(slots[segment % kSegmentSlots].record);
  const Membership& members = record.team->members();
  const int member = members.rank_of(rank);
  const int index = member < 0 ? -1 : members.placement().local_index(member);
  return index < 0 ? nullptr : &record.windows[index];
}

int detail::look_up_member(std::uint64_t segment, int rank) {
  const Membership& members = SegmentTable::find(segment, "a query").team->members();
  if (members.placement().contains(rank)) return members.job_rank(rank);
  fail(ErrorCode::kOutOfRange, "segment ", segment_number(segment), " has no part at rank ", rank,
       "; its team's ranks are 0 to ", members.size() - 1);
}

void SegmentTable::fail_range(const detail::Place& place, std::uint64_t bytes, std::uint64_t size,
                              const char* action) const {
  const std::uint64_t epoch = find(place.segment, action).team->epoch();
  if (const auto loss = engine_.losses().of_rank(place.rank, epoch);
      loss && placement_.local_index(place.rank) < 0) {
    engine_.raise_loss(*loss);
  }
  fail(ErrorCode::kOutOfRange, action, " of ", bytes, " bytes at offset ",
       place.offset == UINT64_MAX ? "2^64 or more" : concat(place.offset), " is outside rank ",
       place.rank, "'s segment of ", size, " bytes");
}

}  // namespace farside
