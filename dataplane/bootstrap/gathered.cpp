#include "bootstrap/gathered.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "bootstrap/messages.hpp"

namespace farside::bootstrap {
namespace {

constexpr std::uint64_t kGatheredMagic = 0x5245'4854'4147'5346;  // "FSGATHER"

/// `count + 1` offsets follow it, then the entries' bytes.
struct GatheredHeader {
  std::uint64_t magic;
  std::uint32_t version;
  std::uint32_t count;
};

}  // namespace

Fd Gathered::create(std::span<const std::string_view> entries) {
  std::size_t offset = sizeof(GatheredHeader) + (entries.size() + 1) * sizeof(std::uint64_t);
  std::size_t bytes = offset;
  for (const std::string_view entry : entries) bytes += entry.size();

  Fd file = make_memfd("farside-gathered", bytes);
  const Mapping memory(file, 0, bytes);
  *memory.at<GatheredHeader>(0) = {kGatheredMagic, kProtocolVersion,
                                   static_cast<std::uint32_t>(entries.size())};
  auto* offsets = memory.at<std::uint64_t>(sizeof(GatheredHeader));
  for (const std::string_view entry : entries) {
    *offsets++ = offset;
    std::copy(entry.begin(), entry.end(), memory.at<char>(offset));
    offset += entry.size();
  }
  *offsets = offset;
  return file;
}

Gathered::Gathered(const Fd& file) : memory_(file, 0, file_size(file)) {
  const auto* header = memory_.at<GatheredHeader>(0);
  if (memory_.size() < sizeof(GatheredHeader) || header->magic != kGatheredMagic ||
      header->version != kProtocolVersion) {
    fail(ErrorCode::kMismatch, "the agent sent a table in another layout");
  }
}

std::size_t Gathered::size() const { return memory_.at<GatheredHeader>(0)->count; }

std::string_view Gathered::operator[](std::size_t index) const {
  const auto* offsets = memory_.at<std::uint64_t>(sizeof(GatheredHeader));
  return {memory_.at<char>(offsets[index]), offsets[index + 1] - offsets[index]};
}

Fd write_members(std::span<const int> ranks) {
  Fd file = make_memfd("farside-members", ranks.size_bytes());
  const Mapping memory(file, 0, ranks.size_bytes());
  std::copy(ranks.begin(), ranks.end(), memory.at<int>(0));
  return file;
}

std::vector<int> read_members(const Fd& file) {
  const Mapping memory(file, 0, file_size(file));
  const int* first = memory.at<int>(0);
  return {first, first + memory.size() / sizeof(int)};
}

}  // namespace farside::bootstrap
