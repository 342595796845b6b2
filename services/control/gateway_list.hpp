#pragma once

#include <algorithm>
#include <deque>

#include "common/limits.hpp"
#include "common/time.hpp"
#include "farside/v1/admin.pb.h"

namespace farside::services {

/// The gateways that have announced themselves lately.
class GatewayList {
 public:
  void announce(const v1::GatewayAddress& address, TimePoint now) {
    std::erase_if(entries_, [&](const Entry& entry) {
      return entry.address.host() == address.host() && entry.address.port() == address.port();
    });
    entries_.push_front({address, now + 3 * kAnnounceInterval});
    if (entries_.size() > kMaxGateways) entries_.pop_back();
  }

  /// One is being started, and will announce itself.
  void expect(TimePoint now) { expected_until_ = now + 5 * kAnnounceInterval; }

  /// Forgets those that have fallen silent. True if that was all of them, and there were some.
  bool drop_silent(TimePoint now) {
    const auto silent = [now](const Entry& entry) { return entry.until <= now; };
    return std::erase_if(entries_, silent) != 0 && entries_.empty();
  }

  [[nodiscard]] v1::FindGatewaysResponse find(TimePoint now) const {
    v1::FindGatewaysResponse found;
    for (const Entry& entry : entries_) {
      if (now < entry.until) *found.add_addresses() = entry.address;
    }
    found.set_starting(found.addresses().empty() && now < expected_until_);
    return found;
  }

 private:
  static constexpr std::size_t kMaxGateways = 256;

  struct Entry {
    v1::GatewayAddress address;
    TimePoint until;
  };

  std::deque<Entry> entries_;
  TimePoint expected_until_;
};

}  // namespace farside::services
