#include "coll/node_steps.hpp"

#include <cstring>
#include <vector>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace farside {
namespace {

constexpr std::size_t kScratchBytes = ShmScratch::kChunkBytes;
static_assert(detail::kMaxReducedElementBytes <= kScratchBytes);

/// `to` may be null, or where `from` is.
void keep_own(std::byte* to, Bytes from) noexcept {
  if (to != nullptr && to != from.data()) copy_bytes(to, from);
}

/// Copies to a buffer of the scratch without first taking each line back from the cores that read
/// it last, which for much data takes longer than their reading it from memory.
void copy_past_cache(std::byte* to, Bytes from) noexcept {
#ifdef __x86_64__
  for (; from.size() >= sizeof(__m128i); from = from.subspan(sizeof(__m128i))) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from.data())));
    to += sizeof(__m128i);
  }
  _mm_sfence();
#endif
  copy_bytes(to, from);
}

}  // namespace

NodeSteps::Share NodeSteps::share_of(int member, std::size_t bytes,
                                     std::size_t unit) const noexcept {
  const std::size_t elements = bytes / unit;
  const std::size_t first = elements * member / members_;
  return {first * unit, (elements * (member + 1) / members_ - first) * unit};
}

void NodeSteps::broadcast(std::span<std::byte> data, int root) const {
  if (members_ == 1) return;
  // Small chunks, because the first is copied in, and the last copied out, with nothing beside it.
  for_each_piece(data.size(), kScratchBytes / 2, 1, [&](std::size_t at, std::size_t bytes) {
    if (self_ == root) {
      (data.size() < kScratchBytes ? copy_bytes : copy_past_cache)(next(), {&data[at], bytes});
    }
    call_.step();
    if (self_ != root) std::memcpy(&data[at], contributed(root), bytes);
  });
}

void NodeSteps::reduce(Bytes from, std::byte* to, const Reducer& reducer) const {
  if (members_ == 1) return keep_own(to, from);
  const std::size_t unit = reducer.element_bytes();
  for_each_piece(from.size(), kScratchBytes, unit, [&](std::size_t at, std::size_t bytes) {
    std::byte* const own_buffer = next();
    copy_bytes(own_buffer, from.subspan(at, bytes));
    call_.step();

    // Each member reduces its share and returns the result in the cache lines that it came in. They
    // then cross between cores twice; with buffers of the results' own, lines cross four times.
    const Share own = share_of(self_, bytes, unit);
    std::byte* const result = contributed(0) + own.offset;
    for (int member = 1; member < members_; ++member) {
      reducer.append(result, {contributed(member) + own.offset, own.bytes});
    }
    for (int member = 1; member < members_; ++member) {
      copy_bytes(contributed(member) + own.offset, {result, own.bytes});
    }
    call_.step();
    if (to != nullptr) copy_bytes(to + at, {own_buffer, bytes});
  });
}

void NodeSteps::scan(Bytes from, std::byte* to, const Reducer& reducer) const {
  if (members_ == 1) return keep_own(to, from);
  const std::size_t unit = reducer.element_bytes();
  std::vector<std::byte> running;
  for_each_piece(from.size(), kScratchBytes, unit, [&](std::size_t at, std::size_t bytes) {
    std::byte* const own_buffer = next();
    copy_bytes(own_buffer, from.subspan(at, bytes));
    call_.step();

    // Each member turns its share of every buffer into that buffer's result.
    const Share own = share_of(self_, bytes, unit);
    running.assign(contributed(0) + own.offset, contributed(0) + own.offset + own.bytes);
    for (int member = 1; member < members_; ++member) {
      reducer.prepend(running.data(), {contributed(member) + own.offset, own.bytes});
    }
    call_.step();
    copy_bytes(to + at, {own_buffer, bytes});
  });
}

void NodeSteps::gather(Bytes from, std::byte* to) const {
  if (members_ == 1) return keep_own(to, from);
  for_each_piece(from.size(), kScratchBytes, 1, [&](std::size_t at, std::size_t bytes) {
    std::memcpy(next(), &from[at], bytes);
    call_.step();
    for (int member = 0; to != nullptr && member < members_; ++member) {
      std::memcpy(to + member * from.size() + at, contributed(member), bytes);
    }
  });
}

void NodeSteps::scatter(const std::byte* from, std::span<std::byte> to, int root) const {
  if (members_ == 1) return keep_own(to.data(), {from, to.size()});
  for_each_piece(to.size(), kScratchBytes / members_, 1, [&](std::size_t at, std::size_t bytes) {
    for (int member = 0; self_ == root && member < members_; ++member) {
      std::memcpy(next() + member * bytes, from + member * to.size() + at, bytes);
    }
    call_.step();
    std::memcpy(&to[at], contributed(root) + self_ * bytes, bytes);
  });
}

void NodeSteps::all_to_all(const std::byte* from, std::byte* to, std::size_t block,
                           std::span<const int> places) const {
  copy_bytes(to + places[self_] * block, {from + places[self_] * block, block});
  if (members_ == 1) return;
  for_each_piece(block, kScratchBytes / members_, 1, [&](std::size_t at, std::size_t bytes) {
    for (int member = 0; member < members_; ++member) {
      if (member == self_) continue;
      std::memcpy(next() + member * bytes, from + places[member] * block + at, bytes);
    }
    call_.step();
    for (int member = 0; member < members_; ++member) {
      if (member == self_) continue;
      std::memcpy(to + places[member] * block + at, contributed(member) + self_ * bytes, bytes);
    }
  });
}

}  // namespace farside
