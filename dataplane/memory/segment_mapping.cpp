#include "memory/segment_mapping.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <farside/error.hpp>
#include <mutex>

#include "memory/stripes.hpp"

// Null unless the program has AddressSanitizer, with which the library need not have been built.
extern "C" {
// NOLINTBEGIN(readability-identifier-naming)
[[gnu::weak, gnu::visibility("default")]] void __asan_poison_memory_region(const volatile void*,
                                                                           std::size_t);
[[gnu::weak, gnu::visibility("default")]] void __asan_unpoison_memory_region(const volatile void*,
                                                                             std::size_t);
// NOLINTEND(readability-identifier-naming)
}

namespace farside {
namespace {

/// The addresses of the segments that were freed last.
class Quarantine {
 public:
  /// It outlasts the job, since a span may do so too.
  static Quarantine& instance() {
    static auto* const only = new Quarantine;
    return *only;
  }

  void add(Mapping mapping) {
    constexpr std::size_t kMaxMappings = 1024;
    // Reserved addresses count against `ulimit -v`, of which the program must keep nearly all.
    rlimit space{};
    getrlimit(RLIMIT_AS, &space);
    const std::uint64_t max_bytes = std::min<std::uint64_t>(space.rlim_cur / 64, 1ULL << 40);
    if (mapping.size() > max_bytes || !mapping.revoke()) return;

    const std::lock_guard held(mutex_);
    bytes_ += mapping.size();
    mappings_.push_back(std::move(mapping));
    for (; mappings_.size() > kMaxMappings || bytes_ > max_bytes; mappings_.pop_front()) {
      bytes_ -= mappings_.front().size();
    }
  }

  /// False if it was empty.
  bool clear() {
    const std::lock_guard held(mutex_);
    mappings_.clear();
    return std::exchange(bytes_, 0) != 0;
  }

 private:
  std::mutex mutex_;
  std::deque<Mapping> mappings_;
  std::uint64_t bytes_ = 0;
};

/// A few of the mappings that vm.max_map_count allows. At that limit not even `brk` works, so they
/// are given back when an allocation is refused, and the program can handle the error.
class SpareMappings {
 public:
  SpareMappings() : pages_(mmap(nullptr, bytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    // Neighbours with different rights do not merge.
    for (std::size_t page = 1; page < kPages && pages_ != MAP_FAILED; page += 2) {
      mprotect(static_cast<std::byte*>(pages_.load()) + page * page_size(), 1, PROT_READ);
    }
  }

  void release() noexcept {
    if (void* pages = pages_.exchange(MAP_FAILED); pages != MAP_FAILED) munmap(pages, bytes());
  }

 private:
  static constexpr std::size_t kPages = 16;
  static std::size_t bytes() { return kPages * page_size(); }

  std::atomic<void*> pages_;
};

}  // namespace

SegmentLayout::SegmentLayout(std::span<const std::uint64_t> sizes) {
  std::uint64_t table_bytes = 0;
  tables_offset = page_size();
  for (const std::uint64_t size : sizes) {
    parts.push_back({tables_offset, size, table_bytes});
    if (size == 0) continue;
    const std::uint64_t pages = round_up(std::min(size, kImpossibleBytes), page_size());
    part_bytes += pages;
    tables_offset += pages + page_size();
    table_bytes += stripe_table_bytes(pages);
  }
  for (Part& part : parts) part.table_offset += tables_offset;
  if (part_bytes != 0) range_bytes = tables_offset + round_up(table_bytes, page_size());
}

void SegmentMapping::map(const Arena& arena, std::uint64_t offset, const SegmentLayout& layout) {
  static SpareMappings spare;
  for (bool mapped = false; !mapped;) {
    try {
      mapping_ = arena.map(offset, layout.range_bytes);
      mapped = true;
    } catch (const Error&) {
      if (Quarantine::instance().clear()) continue;
      spare.release();
      throw;
    }
  }
  if (__asan_poison_memory_region == nullptr || layout.range_bytes == 0) return;
  const std::byte* gap = data();
  for (const SegmentLayout::Part& part : layout.parts) {
    if (part.bytes == 0) continue;
    poisoned_.emplace_back(gap, data() + part.offset);
    gap = data() + part.offset + part.bytes;
  }
  poisoned_.emplace_back(gap, data() + layout.tables_offset);
  for (const Bytes bytes : poisoned_) __asan_poison_memory_region(bytes.data(), bytes.size());
}

void SegmentMapping::guard(const SegmentLayout::Part& part) const noexcept {
  if (part.bytes == 0) return;
  mprotect(data() + part.offset - page_size(), page_size(), PROT_NONE);
  mprotect(data() + part.offset + round_up(part.bytes, page_size()), page_size(), PROT_NONE);
}

void SegmentMapping::discard_later(std::span<std::byte> pages) noexcept {
  discarded_ = pages;
  discarding_process_ = getpid();
}

SegmentMapping::~SegmentMapping() {
  if (!discarded_.empty() && discarding_process_ == getpid()) {
    madvise(discarded_.data(), discarded_.size(), MADV_REMOVE);
  }
  for (const Bytes bytes : poisoned_) __asan_unpoison_memory_region(bytes.data(), bytes.size());
  if (mapping_.size() != 0) Quarantine::instance().add(std::move(mapping_));
}

}  // namespace farside
