#pragma once

#include <algorithm>
#include <string_view>

#include "farside/v1/address.pb.h"

namespace farside::services {

/// Of one `v1::Locate` or `v1::Located`. It keeps the longest addresses under gRPC's limit.
inline constexpr int kMostLocated = 1024;

inline void add_entry(v1::Located& located, int rank, std::string_view entry) {
  located.add_ranks(rank);
  located.add_lengths(static_cast<std::uint32_t>(entry.size()));
  located.mutable_data()->append(entry);
}

/// Calls `visit(rank, entry)`.
template <class Visit>
void for_each_entry(const v1::Located& located, const Visit& visit) {
  std::string_view data = located.data();
  for (int at = 0; at < std::min(located.ranks_size(), located.lengths_size()); ++at) {
    const std::string_view entry = data.substr(0, located.lengths(at));
    data.remove_prefix(entry.size());
    visit(located.ranks(at), entry);
  }
}

}  // namespace farside::services
