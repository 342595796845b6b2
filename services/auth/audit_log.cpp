#include "auth/audit_log.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "common/names.hpp"

namespace farside::services {

void AuditLog::add(const Entry& entry, TimePoint now) {
  if (entry.kind != Kind::kAction && !allows(entry, now)) return;
  add(concat(entry.kind == Kind::kRefusal ? "refused " : "", plain_text(entry.what), " by ",
             entry.token.empty() ? "no known token" : "token " + quote(entry.token), " at ",
             entry.peer.port != 0 ? entry.peer.text() : entry.peer.host, ": ",
             plain_text(entry.result.ToString())));
}

bool AuditLog::allows(const Entry& entry, TimePoint now) {
  constexpr Duration kCost = Duration(std::chrono::seconds(1)) / kPerSecond;
  const char* lines = entry.kind == Kind::kRefusal ? "refusals" : "writes";
  std::string caller = entry.token.empty() ? concat(lines, " at ", entry.peer.host)
                                           : concat(lines, " by token ", quote(entry.token));
  const std::lock_guard lock(mutex_);
  if (entry.token.empty() && allowances_.size() >= kMaxCallers && !allowances_.contains(caller)) {
    caller = concat(lines, " at other addresses");
  }
  Allowance& allowance = allowances_[caller];
  const TimePoint full_at = std::max(allowance.full_at, now) + kCost;
  if (full_at > now + kBurst * kCost) {
    ++allowance.left_out;
    return false;
  }
  allowance.full_at = full_at;
  return true;
}

void AuditLog::flush() {
  const std::lock_guard lock(mutex_);
  for (auto& [caller, allowance] : allowances_) {
    if (const std::uint64_t count = std::exchange(allowance.left_out, 0)) {
      add(concat(count, " more ", caller, " were left out"));
    }
  }
  std::erase_if(allowances_, [](const auto& entry) { return entry.second.full_at < Clock::now(); });
}

}  // namespace farside::services
