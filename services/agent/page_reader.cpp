#include "agent/page_reader.hpp"

#include <algorithm>
#include <cstring>
#include <farside/detail/team_handle.hpp>
#include <map>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "bootstrap/messages.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"
#include "common/time.hpp"

namespace farside::services {
namespace {

using telemetry::WaitCause;

template <std::size_t Count>
std::string name_at(const std::array<std::string_view, Count>& names, std::uint64_t index) {
  return std::string(index < Count ? names.at(index) : "unknown");
}

template <std::size_t Size>
std::string text_of(const std::array<char, Size>& field) {
  return plain_text({field.data(), strnlen(field.data(), Size)});
}

struct RawWait {
  std::uint64_t cause;
  std::uint64_t subject;
  std::uint64_t detail;
  std::uint64_t operand;
  std::uint64_t collective;
  std::uint64_t began_ns;

  [[nodiscard]] WaitCause kind() const {
    return cause < telemetry::kWaitCauseNames.size() ? static_cast<WaitCause>(cause)
                                                     : WaitCause::kNone;
  }
};

RawWait raw_wait_of(const telemetry::StatusPage& page) {
  return {page.wait_cause.get(),   page.wait_subject.get(),       page.wait_detail.get(),
          page.wait_operand.get(), page.entered_collective.get(), page.wait_began_ns.get()};
}

/// The barrier in `join()` is not counted, so the program's first call has its number too.
std::uint64_t call_number(const telemetry::StatusPage& page, std::uint64_t number) {
  const auto join = static_cast<std::uint64_t>(telemetry::Collective::kJoin);
  return page.entered_collective.get() == join ? 0 : number;
}

v1::MutexId mutex_id(std::uint64_t home, std::uint64_t name) {
  v1::MutexId id;
  id.set_set(name >> 32);
  id.set_home(static_cast<int>(home));
  id.set_index(static_cast<std::uint32_t>(name));
  return id;
}

/// Empty for the world.
std::string of_team(const telemetry::StatusPage& page, std::uint64_t key) {
  if (key == detail::kWorldTeam) return {};
  for (const telemetry::TeamRecord& team : page.teams) {
    if (team.key.get() == key) return " of " + text_of(team.name);
  }
  return " of a team";
}

std::string describe_wanted_word(const RawWait& wait) {
  // In the order of `Compare`.
  constexpr std::array<std::string_view, 6> kGoals{"become",           "differ from",
                                                   "become less than", "become at most",
                                                   "become more than", "become at least"};
  const auto watched = telemetry::WatchedWord::unpack(wait.subject);
  return concat(
      "for word ", wait.detail, " of segment ", watched.segment_number, " to ",
      name_at(kGoals, watched.compare), ' ',
      watched.is_signed ? concat(static_cast<std::int64_t>(wait.operand)) : concat(wait.operand));
}

std::string describe_wait(const RawWait& wait, const telemetry::StatusPage& page) {
  const std::string peer =
      wait.subject == telemetry::kAnything ? "any rank" : concat("rank ", wait.subject);
  switch (wait.kind()) {
    case WaitCause::kBarrier:
    case WaitCause::kCollective:
    case WaitCause::kQuiesce:
      return concat("in ", name_at(telemetry::kCollectiveNames, wait.collective), ' ', wait.subject,
                    of_team(page, wait.detail));
    case WaitCause::kNonBlocking:
      return concat("for non-blocking ", name_at(telemetry::kCollectiveNames, wait.operand), ' ',
                    wait.subject, of_team(page, wait.detail));
    case WaitCause::kCompletion: return "for an operation to complete at " + peer;
    case WaitCause::kReply: return "for a reply from " + peer;
    case WaitCause::kWord: return describe_wanted_word(wait);
    case WaitCause::kCondition: return "for a condition";
    case WaitCause::kBackPressure: return "for room to send to " + peer;
    case WaitCause::kControl: return "for the control service";
    case WaitCause::kAgreement:
      return concat("in ", name_at(telemetry::kCollectiveNames, wait.operand),
                    wait.detail == bootstrap::kAllLiving ? "" : of_team(page, wait.detail),
                    ", for the other living ranks");
    case WaitCause::kMutex: {
      const v1::MutexId id = mutex_id(wait.subject, wait.detail);
      return concat("for mutex ", id.index(), " of set ", id.set(), " on rank ", id.home());
    }
    case WaitCause::kMessage:
      return concat("for a message",
                    wait.detail == telemetry::kAnything
                        ? ""
                        : ' ' + quote(LabelNames(page)[telemetry::kOpcodeLabel + wait.detail]),
                    " from ", peer);
    case WaitCause::kNone: break;
  }
  return {};
}

std::string title_of(const RawWait& wait, const telemetry::StatusPage& page) {
  const std::string phrase = describe_wait(wait, page);
  return phrase.starts_with("in ") ? phrase.substr(3) : "wait " + phrase;
}

void add_members(const telemetry::StatusPage& page, int job_size, v1::CollectiveCall& call) {
  const auto add = [&](std::uint64_t first, std::uint64_t last) {
    v1::RankRange& range = *call.add_members();
    range.set_first(static_cast<int>(first));
    range.set_last(static_cast<int>(last));
  };
  if (call.team() == detail::kWorldTeam) return add(0, job_size - 1);
  for (const telemetry::TeamRecord& team : page.teams) {
    if (team.key.get() != call.team()) continue;
    const std::size_t count = std::min<std::uint64_t>(team.range_count.get(), team.ranges.size());
    for (const auto& range : std::span(team.ranges).first(count)) {
      add(range.first.get(), range.last.get());
    }
  }
}

void read_wait(const telemetry::StatusPage& page, int job_size, v1::RankState& state) {
  const RawWait raw = raw_wait_of(page);
  const std::uint64_t now = monotonic_ns();
  if (raw.kind() == WaitCause::kNone || raw.began_ns > now) return;
  v1::Wait& wait = *state.mutable_wait();
  wait.set_cause(name_at(telemetry::kWaitCauseNames, raw.cause));
  const std::string phrase = describe_wait(raw, page);
  const std::string call = page.call_wait_began_ns.get() == raw.began_ns ? text_of(page.call) : "";
  wait.set_description(call.empty() ? phrase : concat(call, " (", phrase, ')'));
  *wait.mutable_duration() = to_proto(std::chrono::nanoseconds(now - raw.began_ns));
  switch (raw.kind()) {
    case WaitCause::kBarrier:
    case WaitCause::kCollective:
    case WaitCause::kQuiesce:
      wait.mutable_collective()->set_team(raw.detail);
      wait.mutable_collective()->set_number(call_number(page, raw.subject));
      return add_members(page, job_size, *wait.mutable_collective());
    case WaitCause::kNonBlocking:
      wait.mutable_collective()->set_team(raw.detail);
      wait.mutable_collective()->set_number(raw.subject);
      wait.mutable_collective()->set_non_blocking(true);
      return add_members(page, job_size, *wait.mutable_collective());
    case WaitCause::kCompletion:
    case WaitCause::kReply:
    case WaitCause::kBackPressure:
    case WaitCause::kMessage:
      if (std::cmp_less(raw.subject, job_size)) wait.set_peer(static_cast<int>(raw.subject));
      return;
    case WaitCause::kMutex: *wait.mutable_mutex() = mutex_id(raw.subject, raw.detail); return;
    default: return;
  }
}

/// Calls `read` on the entries of a ring buffer to which `count` have been written, oldest first.
template <class Entry, std::size_t Size, class Read>
void for_each_recent(const std::array<Entry, Size>& ring, std::uint64_t count, Read read) {
  for (std::uint64_t number = count - std::min<std::uint64_t>(count, Size); number < count;
       ++number) {
    read(ring.at(number % Size));
  }
}

}  // namespace

LabelNames::LabelNames(const telemetry::StatusPage& page) {
  const std::size_t count = std::min<std::uint64_t>(page.name_count.get(), page.names.size());
  for (const telemetry::LabelName& name : std::span(page.names).first(count)) {
    names_[name.label.get()] = text_of(name.text);
  }
}

std::string LabelNames::operator[](std::uint64_t label) const {
  if (const auto found = names_.find(label); found != names_.end() && !found->second.empty()) {
    return found->second;
  }
  return label < telemetry::kOpcodeLabel ? concat('#', label)
                                         : concat("opcode ", label - telemetry::kOpcodeLabel);
}

telemetry::TraceEvent present_wait(const telemetry::StatusPage& page) {
  const RawWait wait = raw_wait_of(page);
  return {telemetry::TraceEvent::Kind::kWait,
          wait.began_ns,
          wait.cause,
          wait.subject,
          wait.detail,
          wait.operand,
          wait.collective,
          monotonic_ns()};
}

std::string title_of_wait(const telemetry::TraceEvent& wait, const telemetry::StatusPage& page) {
  return title_of(
      {wait.what, wait.subject, wait.detail, wait.operand, wait.collective, wait.began_ns}, page);
}

void read_page(const telemetry::StatusPage& page, int job_size, v1::RankState& state) {
  read_wait(page, job_size, state);
  if (const std::uint64_t handler = page.handler.get())
    state.set_handler(LabelNames(page)[handler]);
  state.mutable_entered()->set_team(page.entered_team.get());
  state.mutable_entered()->set_number(call_number(page, page.entered_number.get()));

  state.mutable_started()->set_team(page.started_team.get());
  state.mutable_started()->set_number(page.started_number.get());
  state.mutable_started()->set_non_blocking(true);
  // A thread that goes on polling renews it every 0.4 s.
  constexpr std::uint64_t kFreshNs = 1'000'000'000;
  if (const std::uint64_t seen = page.idle_poll_ns.get();
      seen != 0 && monotonic_ns() - seen < kFreshNs) {
    state.set_idle_poll(text_of(page.idle_poll));
    add_members(page, job_size, *state.mutable_started());
  }

  const RawWait wait = raw_wait_of(page);
  const std::size_t claims = std::min<std::uint64_t>(page.claim_count.get(), page.claims.size());
  for (const telemetry::MutexClaim& claim : std::span(page.claims).first(claims)) {
    const bool wanted = wait.kind() == WaitCause::kMutex && wait.subject == claim.rank.get() &&
                        wait.detail == claim.name.get();
    if (!wanted) *state.add_held_mutexes() = mutex_id(claim.rank.get(), claim.name.get());
  }

  for (std::size_t route = 0; route < telemetry::kRouteNames.size(); ++route) {
    v1::Traffic total;
    total.set_transport(name_at(telemetry::kRouteNames, route));
    for (const telemetry::Traffic& traffic : page.traffic.at(route)) {
      total.set_operations(total.operations() + traffic.operations.get());
      total.set_bytes(total.bytes() + traffic.bytes.get());
    }
    if (total.operations() != 0) *state.add_traffic() = std::move(total);
  }
  state.set_devices(text_of(page.network.devices));
  state.set_segments(page.segments.get());
  state.set_segment_bytes(page.segment_bytes.get());
}

std::string describe_circumstances(const telemetry::StatusPage& page) {
  const std::uint64_t handler = page.handler.get();
  const std::string exception = text_of(page.uncaught_exception);
  return concat(handler == 0 ? "" : " in handler " + quote(LabelNames(page)[handler]),
                exception.empty() ? "" : " after an uncaught " + exception);
}

void add_handler_counts(const telemetry::StatusPage& page,
                        std::map<std::string, std::uint64_t>& counts) {
  const LabelNames names(page);
  for (std::size_t index = 0; index < page.handled_by.size(); ++index) {
    if (const std::uint64_t count = page.handled_by.at(index).get()) {
      counts[index + 1 < page.handled_by.size() ? names[index] : "(others)"] += count;
    }
  }
}

void read_peer_counts(std::span<const telemetry::PeerCounts> counts,
                      std::span<const telemetry::Traffic> traffic, v1::RankState& state) {
  // Only a job that is small enough has the second.
  for (std::size_t peer = 0; peer < traffic.size(); ++peer) {
    const std::uint64_t sent = counts[peer].sent[0].get() + counts[peer].sent[1].get();
    const std::uint64_t handled = counts[peer].handled[0].get() + counts[peer].handled[1].get();
    const std::uint64_t accesses = traffic[peer].operations.get();
    if (sent == 0 && handled == 0 && accesses == 0) continue;
    v1::PeerCounts& entry = *state.add_peers();
    entry.set_peer(static_cast<int>(peer));
    entry.set_sent(sent);
    entry.set_handled(handled);
    entry.set_accesses(accesses);
    entry.set_bytes(traffic[peer].bytes.get());
  }
}

void read_connections(const telemetry::NetworkStatus& network,
                      std::span<const telemetry::PeerConnection> connections,
                      v1::RankState& state) {
  std::map<std::pair<telemetry::Route, std::size_t>, std::vector<int>> alike;
  constexpr int kBlock = telemetry::NetworkStatus::kPeersInBlock;
  for (int peer = 0; peer < std::ssize(connections); ++peer) {
    if (!network.used_blocks.at(peer / kBlock)) {
      peer += kBlock - 1 - peer % kBlock;
      continue;
    }
    if (const auto route = connections[peer].route(); route != telemetry::Route::kSharedMemory) {
      alike[{route, connections[peer].state()}].push_back(peer);
    }
  }
  for (const auto& [kind, peers] : alike) {
    v1::Connections& entry = *state.add_connections();
    *entry.mutable_peers() = to_ranges(peers);
    entry.set_transport(name_at(telemetry::kRouteNames, static_cast<std::size_t>(kind.first)));
    entry.set_protection(network.encrypts.get() != 0 ? "encrypted" : "authenticated");
    entry.set_state(name_at(telemetry::PeerConnection::kStateNames, kind.second));
  }
  const std::uint64_t since = network.stalled_since_ns.get();
  if (since == 0) return;
  v1::ConnectionStall& stall = *state.mutable_stall();
  stall.set_peer(static_cast<int>(network.stalled_peer.get()));
  *stall.mutable_duration() = to_proto(std::chrono::nanoseconds(monotonic_ns() - since));
  stall.set_problem(text_of(network.stall_problem));
}

void read_events(const telemetry::StatusPage& page, v1::RankState& state) {
  using std::chrono::nanoseconds;
  const std::uint64_t now = monotonic_ns();
  const auto boot = std::chrono::system_clock::now() - nanoseconds(now);
  const auto add = [&](const std::string& name, const std::string& category,
                       std::uint64_t began_ns) {
    v1::Event* event = state.add_events();
    event->set_name(name);
    event->set_category(category);
    *event->mutable_start_time() = to_timestamp(boot + nanoseconds(std::min(began_ns, now)));
    return event;
  };
  const auto add_wait = [&](const RawWait& wait, std::uint64_t ended_ns) {
    if (wait.kind() == WaitCause::kNone || ended_ns < wait.began_ns) return;
    *add(title_of(wait, page), name_at(telemetry::kWaitCauseNames, wait.cause), wait.began_ns)
         ->mutable_duration() = to_proto(nanoseconds(ended_ns - wait.began_ns));
  };
  for_each_recent(page.events, page.event_count.get(), [&](const telemetry::WaitEvent& event) {
    add_wait({event.cause.get(), event.subject.get(), event.detail.get(), event.operand.get(),
              event.collective.get(), event.began_ns.get()},
             event.ended_ns.get());
  });
  add_wait(raw_wait_of(page), now);

  const LabelNames names(page);
  for_each_recent(page.message_events, page.message_event_count.get(), [&](const auto& event) {
    add(names[event.label.get()], event.sent.get() != 0 ? "send" : "handle", event.time_ns.get())
        ->set_peer(static_cast<int>(event.peer.get()));
  });
}

}  // namespace farside::services
