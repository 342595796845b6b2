// The collectives in which each pair of ranks has an amount of its own.

#include <algorithm>
#include <numeric>

#include "coll/data_call.hpp"

namespace farside {

void DataCall::exchange(std::span<const Bytes> from, std::span<const std::uint64_t> arriving,
                        std::byte* to) {
  std::vector<std::uint64_t> offsets(arriving.size());
  std::exclusive_scan(arriving.begin(), arriving.end(), offsets.begin(), std::uint64_t{0});
  const std::uint64_t total = arriving.empty() ? 0 : offsets.back() + arriving.back();
  allowance_ = matcher_.allow(total + 1024 * arriving.size());
  // No rank sends before all have their allowance.
  call_.open();

  const auto send_piece = [&](int target, std::size_t at) {
    if (from.empty() || at >= from[target].size()) return false;
    send(target, from[target].subspan(at, std::min(from[target].size() - at, kPieceBytes)));
    return true;
  };
  const auto receive_piece = [&](int source, std::size_t at) {
    if (arriving.empty() || at >= arriving[source]) return false;
    copy_bytes(to + offsets[source] + at,
               receive(source, std::min<std::size_t>(arriving[source] - at, kPieceBytes)));
    return true;
  };
  // Every first piece leaves before any is waited for, and each later one a step ahead.
  for (int distance = 1; distance < size(); ++distance) send_piece((rank() + distance) % size(), 0);
  if (!from.empty() && !arriving.empty()) copy_bytes(to + offsets[rank()], from[rank()]);
  for (int distance = 1; distance < size(); ++distance) {
    for (std::size_t at = 0, more = 1; more != 0; at += kPieceBytes) {
      more = send_piece((rank() + distance) % size(), at + kPieceBytes) ? 1 : 0;
      more += receive_piece((rank() - distance + size()) % size(), at) ? 1 : 0;
    }
  }
}

}  // namespace farside
