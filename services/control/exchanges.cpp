#include "control/exchanges.hpp"

#include "base/failure.hpp"
#include "common/limits.hpp"
#include "common/located.hpp"
#include "common/ranks.hpp"

namespace farside::services {
namespace {

// Agents resend their last two contributions, and are at most one exchange apart.
constexpr std::size_t kMaxOpenExchanges = 3;

std::vector<Response> cut_into_parts(std::uint64_t exchange,
                                     const std::vector<std::string>& entries) {
  std::vector<Response> parts;
  for (auto entry = entries.begin(); entry != entries.end();) {
    parts.push_back(make_response([&](v1::AttachResponse& response) {
      v1::Gathered& part = *response.mutable_gathered();
      part.set_exchange(exchange);
      for (std::size_t bytes = 0; entry != entries.end() && bytes < kChunkBytes; ++entry) {
        part.add_lengths(static_cast<std::uint32_t>(entry->size()));
        part.mutable_data()->append(*entry);
        bytes += entry->size() + sizeof(std::uint32_t);
      }
      part.set_more(entry != entries.end());
    }));
  }
  return parts;
}

}  // namespace

Exchanges::Open& Exchanges::open(const v1::Contribution& contribution) {
  auto found = open_.find(contribution.exchange());
  if (found == open_.end()) {
    if (open_.size() == kMaxOpenExchanges) {
      fail(ErrorCode::kMismatch, "ranks disagree on how many exchanges they have made");
    }
    Open fresh{contribution.on_need(), RankSet(size_), std::vector<std::string>(size_)};
    found = open_.emplace(contribution.exchange(), std::move(fresh)).first;
  }
  if (found->second.on_need != contribution.on_need()) {
    fail(ErrorCode::kMismatch, "ranks disagree on whether addresses are fetched on need");
  }
  return found->second;
}

std::size_t Exchanges::bytes() const {
  std::size_t total = latest_ ? latest_->bytes : 0;
  for (const auto& [number, exchange] : open_) total += exchange.bytes;
  return total;
}

bool Exchanges::add(const v1::Contribution& contribution) {
  const std::uint64_t number = contribution.exchange();
  if (latest_ && number <= latest_->exchange) return false;
  Open& exchange = open(contribution);
  for (const v1::Entry& entry : contribution.entries()) {
    if (!exchange.given.insert(entry.rank())) continue;
    exchange.bytes += entry.data().size();
    exchange.entries[entry.rank()] = entry.data();
  }
  if (!exchange.given.complete()) return false;
  latest_ = exchange.on_need
                ? Result{number, {}, std::move(exchange.entries), exchange.bytes}
                : Result{number, cut_into_parts(number, exchange.entries), {}, exchange.bytes};
  open_.erase(open_.begin(), open_.upper_bound(number));
  return true;
}

Response Exchanges::locate(const v1::Locate& question) const {
  return make_response([&](v1::AttachResponse& response) {
    v1::Located& answer = *response.mutable_located();
    if (!latest_ && open_.empty()) return;
    const std::vector<std::string>& entries =
        latest_ ? latest_->entries : open_.begin()->second.entries;
    for (const int rank : question.ranks()) {
      if (rank < 0 || rank >= std::ssize(entries) || entries[rank].empty()) continue;
      if (answer.ranks_size() == kMostLocated) return;
      add_entry(answer, rank, entries[rank]);
    }
  });
}

}  // namespace farside::services
