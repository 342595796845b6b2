#include "session/acceptor.hpp"

#include <algorithm>

namespace farside {

void Acceptor::add(std::unique_ptr<Link> link, std::uint64_t now) {
  if (unanswered_.size() == kMaxUnanswered) drop_stranger();
  unanswered_.push_back(
      {std::make_unique<SecureLink>(std::move(link), crypto_library().server(parts_.find_secret),
                                    parts_.protection, static_cast<Owner&>(*this)),
       now + kTimeoutNs});
}

bool Acceptor::drop_stranger() {
  if (unanswered_.empty()) return false;
  parts_.on_dropped(take(*unanswered_.front().link).link, true);
  return true;
}

void Acceptor::expire(std::uint64_t now) {
  while (!unanswered_.empty() && unanswered_.front().deadline_ns < now) drop_stranger();
  for (auto entry = answered_.begin(); entry != answered_.end();) {
    const auto& [link, deadline_ns] = entry++->second;
    if (deadline_ns < now) parts_.on_dropped(take(*link).link, true);
  }
}

Acceptor::Entry Acceptor::take(const SecureLink& link) {
  const auto stranger = std::find_if(unanswered_.begin(), unanswered_.end(),
                                     [&](const Entry& entry) { return entry.link.get() == &link; });
  if (stranger == unanswered_.end()) return std::move(answered_.extract(link.identity()).mapped());
  Entry entry = std::move(*stranger);
  unanswered_.erase(stranger);
  return entry;
}

void Acceptor::on_answered(SecureLink& link) noexcept {
  if (!answered_.contains(link.identity()) && !parts_.make_room() && !answered_.empty()) {
    const auto oldest = std::ranges::min_element(
        answered_, {}, [](const auto& entry) { return entry.second.deadline_ns; });
    parts_.on_dropped(take(*oldest->second.link).link, false);
  }
  Entry earlier = std::exchange(answered_[link.identity()], take(link));
  // A rank dials once at a time, so one of the two has been given up or is a replay.
  if (earlier.link) parts_.on_dropped(std::move(earlier.link), false);
}

void Acceptor::on_packet(SecureLink& link, const PacketHeader& header, Bytes /*frame*/) noexcept {
  parts_.on_proved(take(link).link, header);
}

void Acceptor::on_closed(SecureLink& link, std::string_view /*reason*/, bool refused) noexcept {
  parts_.on_dropped(take(link).link, refused);
}

}  // namespace farside
