#include "telemetry/host_shared_state.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "bootstrap/messages.hpp"

namespace farside::telemetry {
namespace {

constexpr std::uint64_t kMagic = 0x4452'414f'4253'4146;  // "FASBOARD"

/// The table of hosts follows it, then the status pages, then each rank's counts and connections by
/// peer.
struct Header {
  std::uint64_t magic;
  std::uint32_t version;
  std::int32_t host;
  std::uint32_t job_size;
  std::uint32_t local_size;

  [[nodiscard]] std::size_t pages_offset() const {
    return round_up(sizeof(Header) + job_size * sizeof(std::int32_t), alignof(StatusPage));
  }
  [[nodiscard]] std::size_t counts_offset(std::size_t page) const {
    return pages_offset() + local_size * sizeof(StatusPage) +
           page *
               round_up(job_size * (sizeof(PeerCounts) + sizeof(PeerConnection)), 2 * kCacheLine);
  }
  [[nodiscard]] std::size_t bytes() const { return counts_offset(local_size); }
};

}  // namespace

Fd HostSharedState::create(std::span<const std::int32_t> host_of_rank, std::int32_t host) {
  const Header header{.magic = kMagic,
                      .version = bootstrap::kProtocolVersion,
                      .host = host,
                      .job_size = static_cast<std::uint32_t>(host_of_rank.size()),
                      .local_size = static_cast<std::uint32_t>(
                          std::count(host_of_rank.begin(), host_of_rank.end(), host))};
  Fd file = make_memfd("farside-status", header.bytes());
  const Mapping memory(file, 0, header.bytes());
  *memory.at<Header>(0) = header;
  std::copy(host_of_rank.begin(), host_of_rank.end(), memory.at<std::int32_t>(sizeof header));
  return file;
}

HostSharedState::HostSharedState(const Fd& file) : memory_(file, 0, file_size(file)) {
  const auto* header = memory_.at<Header>(0);
  if (memory_.size() < sizeof(Header) || header->magic != kMagic ||
      header->version != bootstrap::kProtocolVersion || header->bytes() != memory_.size()) {
    fail(ErrorCode::kMismatch,
         "the agent's shared memory has another layout; use the same Farside release for the "
         "library and the farside binary");
  }
}

std::span<const std::int32_t> HostSharedState::host_of_rank() const {
  return {memory_.at<std::int32_t>(sizeof(Header)), memory_.at<Header>(0)->job_size};
}

int HostSharedState::host() const { return memory_.at<Header>(0)->host; }

std::span<StatusPage> HostSharedState::status_pages() const {
  const auto* header = memory_.at<Header>(0);
  return {memory_.at<StatusPage>(header->pages_offset()), header->local_size};
}

std::span<PeerCounts> HostSharedState::peer_counts(std::size_t page) const {
  const auto* header = memory_.at<Header>(0);
  return {memory_.at<PeerCounts>(header->counts_offset(page)), header->job_size};
}

std::span<PeerConnection> HostSharedState::peer_connections(std::size_t page) const {
  const std::span<PeerCounts> counts = peer_counts(page);
  return {reinterpret_cast<PeerConnection*>(counts.data() + counts.size()), counts.size()};
}

}  // namespace farside::telemetry
