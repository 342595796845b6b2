#include "diagnosis/report.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "common/ranks.hpp"
#include "common/tables.hpp"
#include "diagnosis/grouping.hpp"

namespace farside::services {
namespace {

constexpr int kKeptPeers = 8;
constexpr int kShownPeers = 4;

/// Those that it has sent to or accessed, the one with the most bytes first.
std::vector<v1::PeerCounts> busiest_peers(const v1::RankState& state) {
  std::vector<v1::PeerCounts> peers;
  for (const v1::PeerCounts& peer : state.peers()) {
    if (peer.peer() != state.rank() && peer.sent() + peer.accesses() != 0) peers.push_back(peer);
  }
  std::ranges::stable_sort(peers, std::greater(), [](const v1::PeerCounts& peer) {
    return std::pair(peer.bytes(), peer.sent() + peer.accesses());
  });
  return peers;
}

v1::RankState only_totals(const v1::RankState& state) {
  v1::RankState kept;
  kept.set_rank(state.rank());
  kept.set_host(state.host());
  kept.set_pid(state.pid());
  kept.set_segments(state.segments());
  kept.set_segment_bytes(state.segment_bytes());
  *kept.mutable_traffic() = state.traffic();
  *kept.mutable_elapsed() = state.elapsed();
  *kept.mutable_waits() = state.waits();
  for (const v1::PeerCounts& peer : busiest_peers(state)) {
    if (kept.peers_size() < kKeptPeers) *kept.add_peers() = peer;
  }
  return kept;
}

/// The entry of `list` with the same `key` as `like`, which is added if need be.
template <class Entry, class Key>
Entry& entry_like(google::protobuf::RepeatedPtrField<Entry>& list, const Entry& like, Key key) {
  const auto found = std::ranges::find(list, std::invoke(key, like), key);
  return found != list.end() ? *found : *list.Add();
}

/// Unlike `from_proto` and `to_proto`, these hold a sum over many ranks.
Duration unclamped(const google::protobuf::Duration& time) {
  return std::chrono::seconds(std::clamp<std::int64_t>(time.seconds(), 0, 500'000'000)) +
         std::chrono::nanoseconds(time.nanos());
}
void add_time(google::protobuf::Duration& sum, const google::protobuf::Duration& time) {
  constexpr int kSecond = 1'000'000'000;
  const int nanos = sum.nanos() + time.nanos();
  sum.set_seconds(sum.seconds() + time.seconds() + nanos / kSecond);
  sum.set_nanos(nanos % kSecond);
}

void add_totals(v1::RankState& sum, const v1::RankState& state) {
  sum.set_segments(sum.segments() + state.segments());
  sum.set_segment_bytes(sum.segment_bytes() + state.segment_bytes());
  add_time(*sum.mutable_elapsed(), state.elapsed());
  for (const v1::Traffic& traffic : state.traffic()) {
    v1::Traffic& total = entry_like(*sum.mutable_traffic(), traffic, &v1::Traffic::transport);
    total.set_transport(traffic.transport());
    total.set_operations(total.operations() + traffic.operations());
    total.set_bytes(total.bytes() + traffic.bytes());
  }
  for (const v1::WaitTotal& wait : state.waits()) {
    v1::WaitTotal& total = entry_like(*sum.mutable_waits(), wait, &v1::WaitTotal::cause);
    total.set_cause(wait.cause());
    add_time(*total.mutable_duration(), wait.duration());
  }
}

std::string label_of(const v1::RankState& state) {
  if (state.alike().empty()) return concat(state.rank());
  return concat(state.alike(0).first(), '-', state.alike(0).last(),
                state.alike_size() > 1 ? ",..." : "");
}

Table time_table(std::span<const v1::RankState> ranks) {
  std::map<std::string, Duration> by_cause;
  for (const v1::RankState& state : ranks) {
    for (const v1::WaitTotal& wait : state.waits()) {
      by_cause[wait.cause()] += unclamped(wait.duration()) / std::ssize(ranks);
    }
  }
  std::vector<std::pair<std::string, Duration>> causes(by_cause.begin(), by_cause.end());
  std::ranges::stable_sort(causes, std::greater(), [](const auto& cause) { return cause.second; });
  Table rows{{"RANK", "TIME", "WORKING"}};
  for (const auto& [cause, time] : causes) rows.front().push_back(absl::AsciiStrToUpper(cause));
  for (const v1::RankState& state : ranks) {
    const Duration elapsed = unclamped(state.elapsed());
    if (elapsed <= Duration()) continue;
    const auto share = [&](Duration time) {
      return fmt::format("{:.1f}%", 100.0 * static_cast<double>(time.count()) /
                                        static_cast<double>(elapsed.count()));
    };
    std::vector<std::string> row{label_of(state), format_roughly(elapsed / count_ranks_in(state)),
                                 share(std::max(elapsed - all_waits_of(state), Duration()))};
    for (const auto& [cause, time] : causes) {
      const auto wait = std::ranges::find(state.waits(), cause, &v1::WaitTotal::cause);
      row.push_back(wait != state.waits().end() ? share(unclamped(wait->duration())) : "-");
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

Table peer_table(std::span<const v1::RankState> ranks) {
  Table rows{{"RANK", "TALKS TO", "MESSAGES", "ACCESSES", "BYTES"}};
  for (const v1::RankState& state : ranks) {
    const std::vector<v1::PeerCounts> peers = busiest_peers(state);
    for (int shown = 0; shown < kShownPeers && shown < std::ssize(peers); ++shown) {
      const v1::PeerCounts& peer = peers[shown];
      const bool has_more = shown + 1 == kShownPeers && std::ssize(peers) > kShownPeers;
      rows.push_back({concat(state.rank()), concat("rank ", peer.peer()), concat(peer.sent()),
                      peer.accesses() == 0 ? "-" : concat(peer.accesses()),
                      peer.bytes() == 0 ? "-" : short_bytes(peer.bytes()),
                      has_more ? "and less to others" : ""});
    }
  }
  return rows;
}

}  // namespace

int count_ranks_in(const v1::RankState& state) {
  std::int64_t count = 0;
  for (const v1::RankRange& range : state.alike()) count += 1LL + range.last() - range.first();
  return static_cast<int>(std::clamp<std::int64_t>(count, 1, INT_MAX));
}

Duration all_waits_of(const v1::RankState& state) {
  google::protobuf::Duration sum;
  for (const v1::WaitTotal& wait : state.waits()) {
    add_time(sum, google::protobuf::util::TimeUtil::NanosecondsToDuration(
                      unclamped(wait.duration()).count()));
  }
  return unclamped(sum);
}

v1::Traffic all_traffic_of(const v1::RankState& state) {
  v1::Traffic sum;
  for (const v1::Traffic& traffic : state.traffic()) {
    sum.set_operations(sum.operations() + traffic.operations());
    sum.set_bytes(sum.bytes() + traffic.bytes());
  }
  return sum;
}

std::vector<v1::RankState> totals_of(std::vector<v1::RankState> ranks, int job_size) {
  for (v1::RankState& state : ranks) state = only_totals(state);
  if (job_size <= kMaxListedRanks || ranks.size() <= 1) return ranks;
  v1::RankState sum;
  sum.set_rank(ranks.front().rank());
  sum.set_host(ranks.front().host());
  std::vector<int> numbers;
  for (const v1::RankState& state : ranks) {
    add_totals(sum, state);
    numbers.push_back(state.rank());
  }
  *sum.mutable_alike() = to_ranges(numbers);
  return {sum};
}

std::vector<std::string> describe_totals(std::span<const v1::RankState> ranks) {
  std::vector<std::string> lines;
  for (const Table& table : {time_table(ranks), peer_table(ranks)}) {
    if (table.size() == 1) continue;
    if (!lines.empty()) lines.emplace_back();
    std::ranges::move(format_table(table), std::back_inserter(lines));
  }
  return lines;
}

}  // namespace farside::services
