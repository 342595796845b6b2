#include "memory/arena.hpp"

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "base/failure.hpp"
#include "bootstrap/messages.hpp"

namespace farside {
namespace {

constexpr std::uint64_t kMagicAndVersion =
    std::uint64_t{bootstrap::kProtocolVersion} << 32 | 0x5241'5346;  // "FSAR"

}  // namespace

Arena::Arena(Fd file, std::size_t fixed_bytes) : file_(std::move(file)) {
  const std::size_t bytes = round_up(kHeaderBytes + fixed_bytes, page_size());
  grow_file(file_, bytes);
  start_ = Mapping(file_, 0, bytes);
  header_ = start_.at<Header>(0);
  if (std::uint64_t found = 0;
      !header_->magic_and_version.compare_exchange_strong(found, kMagicAndVersion) &&
      found != kMagicAndVersion) {
    fail(ErrorCode::kMismatch, "another rank of this host uses another layout of shared memory");
  }
  std::array<std::uint64_t, kMaxCpus / 64> own{};
  sched_getaffinity(0, sizeof own, reinterpret_cast<cpu_set_t*>(own.data()));
  for (std::size_t word = 0; word < own.size(); ++word) header_->cpus[word] |= own[word];
}

int Arena::cpu_count() const noexcept {
  int count = 0;
  for (const auto& word : header_->cpus) count += std::popcount(word.load());
  return count;
}

MemoryRoom Arena::room() const { return room_beyond(header_->bytes_promised); }

MemoryRoom Arena::room_beyond(std::uint64_t promised) const {
  struct stat status {};
  if (fstat(file_.get(), &status) != 0) fail_errno("read the size of shared memory");
  const auto touched = static_cast<std::uint64_t>(status.st_blocks) * 512;
  MemoryRoom room = resources_.memory_room();
  room.bytes -= std::min(room.bytes, promised - std::min(promised, touched));
  return room;
}

bool Arena::reserve(std::uint64_t bytes, MemoryRoom& room_left) {
  if (bytes == 0) return true;
  // Where every rank is a node of its own, several reserve at once.
  std::uint64_t promised = header_->bytes_promised;
  do {
    room_left = room_beyond(promised);
    if (bytes > room_left.bytes) return false;
  } while (!header_->bytes_promised.compare_exchange_strong(promised, promised + bytes));
  return true;
}

void Arena::unreserve(std::uint64_t bytes) noexcept { header_->bytes_promised -= bytes; }

Mapping Arena::map(std::uint64_t offset, std::uint64_t bytes) const {
  if (bytes != 0 && file_size(file_) < offset + bytes) grow_file(file_, offset + bytes);
  return {file_, offset, bytes};
}

void Arena::discard(std::uint64_t offset, std::uint64_t bytes) const noexcept {
  if (bytes == 0) return;
  fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(bytes));
}

void prefer_own_numa_node(std::byte* memory, std::size_t bytes) noexcept {
  constexpr unsigned kMaxNodes = 1024;
  static const bool several_nodes = access("/sys/devices/system/node/node1", F_OK) == 0;
  unsigned node = 0;
  if (!several_nodes || bytes == 0 || getcpu(nullptr, &node) != 0 || node >= kMaxNodes) return;
  std::array<std::uint64_t, kMaxNodes / 64> mask{};
  mask[node / 64] = std::uint64_t{1} << node % 64;
  // On shared memory the policy belongs to the pages, not to this mapping. A container may forbid
  // the call, which costs only speed.
  syscall(SYS_mbind, memory, bytes, MPOL_PREFERRED, mask.data(), kMaxNodes + 1, 0);
}

}  // namespace farside
