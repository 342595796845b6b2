#include "telemetry/host_shared_state.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "bootstrap/messages.hpp"

namespace farside::telemetry {
namespace {

constexpr std::uint64_t kMagic = 0x4452'414f'4253'4146;  // "FASBOARD"

/// The table of hosts follows it, then the status pages, each rank's counts and connections by
/// peer, each rank's traffic by peer, and the trace rings.
struct Header {
  std::uint64_t magic;
  std::uint32_t version;
  std::int32_t host;
  std::uint32_t job_size;
  std::uint32_t local_size;
  std::uint64_t table_bytes;
  Recorded recorded;

  [[nodiscard]] std::size_t pages_offset() const {
    return round_up(sizeof(Header) + table_bytes, alignof(StatusPage));
  }
  [[nodiscard]] std::size_t counts_offset(std::size_t page) const {
    return pages_offset() + local_size * sizeof(StatusPage) +
           page *
               round_up(job_size * (sizeof(PeerCounts) + sizeof(PeerConnection)), 2 * kCacheLine);
  }
  [[nodiscard]] std::size_t traffic_peers() const { return job_size <= 1024 ? job_size : 0; }
  [[nodiscard]] std::size_t traffic_offset(std::size_t page) const {
    return counts_offset(local_size) +
           page * round_up(traffic_peers() * sizeof(Traffic), 2 * kCacheLine);
  }
  [[nodiscard]] std::size_t ring_offset(std::size_t page) const {
    return round_up(traffic_offset(local_size), alignof(TraceRing)) + page * sizeof(TraceRing);
  }
  [[nodiscard]] std::size_t bytes() const {
    return ring_offset(recorded == Recorded::kEvents ? local_size : 0);
  }
};

}  // namespace

static_assert(std::tuple_size_v<decltype(NetworkStatus::used_blocks)> *
                  NetworkStatus::kPeersInBlock >=
              bootstrap::kMaxJobSize);

Fd HostSharedState::create(const NodeMap& hosts, int host, Recorded recorded) {
  const std::string table = hosts.encode();
  const Header header{.magic = kMagic,
                      .version = bootstrap::kProtocolVersion,
                      .host = host,
                      .job_size = static_cast<std::uint32_t>(hosts.size()),
                      .local_size = static_cast<std::uint32_t>(hosts.size_of(host)),
                      .table_bytes = table.size(),
                      .recorded = recorded};
  Fd file = make_memfd("farside-status", header.bytes());
  const Mapping memory(file, 0, header.bytes());
  *memory.at<Header>(0) = header;
  std::ranges::copy(table, memory.at<char>(sizeof header));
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
  hosts_ = NodeMap::decode({memory_.at<char>(sizeof(Header)), header->table_bytes});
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

std::span<Traffic> HostSharedState::peer_traffic(std::size_t page) const {
  const auto* header = memory_.at<Header>(0);
  return {memory_.at<Traffic>(header->traffic_offset(page)), header->traffic_peers()};
}

Recorded HostSharedState::recorded() const { return memory_.at<Header>(0)->recorded; }

TraceRing* HostSharedState::trace_ring(std::size_t page) const {
  if (recorded() != Recorded::kEvents) return nullptr;
  return memory_.at<TraceRing>(memory_.at<Header>(0)->ring_offset(page));
}

std::span<PeerConnection> HostSharedState::peer_connections(std::size_t page) const {
  const std::span<PeerCounts> counts = peer_counts(page);
  return {reinterpret_cast<PeerConnection*>(counts.data() + counts.size()), counts.size()};
}

}  // namespace farside::telemetry
