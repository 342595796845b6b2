#include "am/packet_store.hpp"

namespace farside {

std::array<Pattern, 3> PacketStore::patterns_of(const Packet& packet) {
  return {{{packet.tag_, packet.sender_}, {packet.tag_, {}}, {{}, packet.sender_}}};
}

void PacketStore::pass_over() {
  const std::uint64_t number = passed_count_++;
  for (const Pattern& pattern : patterns_of(fresh_[next_].packet)) index_.emplace(pattern, number);
  passed_.emplace_hint(passed_.end(), number, std::move(fresh_[next_]));
  pop();
}

PacketStore::Unexpected* PacketStore::find_passed(const Pattern& pattern) {
  found_ = passed_.begin();
  if (pattern.tag || pattern.sender) {
    const auto oldest = index_.lower_bound({pattern, 0});
    if (oldest == index_.end() || oldest->first != pattern) return nullptr;
    found_ = passed_.find(oldest->second);
  }
  return &found_->second;
}

void PacketStore::drop_found_passed() {
  // A packet that has been moved from keeps its tag and sender.
  for (const Pattern& pattern : patterns_of(found_->second.packet)) {
    index_.erase({pattern, found_->first});
  }
  passed_.erase(found_);
}

}  // namespace farside
