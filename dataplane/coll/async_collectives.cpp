#include "coll/async_collectives.hpp"

#include <algorithm>

#include "coll/reducer.hpp"

namespace farside {
namespace {

constexpr std::size_t kMaxFirstPassBytes = 1024;
static_assert(detail::kMaxReducedElementBytes <= kMaxMediumBytes);
constexpr std::size_t kPassBytes = kMaxMediumBytes;

/// Differs from every other call's, and from every team's key, but for a chance of 2^-64. A barrier
/// is too short for `hash_of`.
constexpr std::uint64_t tag_of(std::uint64_t team, std::uint64_t number) {
  constexpr std::uint64_t kOdd = 0x9e37'79b9'7f4a'7c15;
  const std::uint64_t mixed = team * kOdd + number;
  return (mixed ^ mixed >> 29) * kOdd;
}

}  // namespace

void AsyncCollectives::Operation::begin_pass(std::size_t at, std::size_t count) {
  offset = at;
  bytes = count;
  const Bytes own = arguments.from.empty() ? Bytes() : arguments.from.subspan(at, count);
  partial.assign(own.begin(), own.end());
  phase = Phase::kFromChildren;
  next_child = 0;
}

std::uint64_t AsyncCollectives::oldest() const {
  const std::uint64_t other = under_way_.empty() ? 0 : under_way_.begin()->first;
  if (barriers_.under_way().empty()) return other;
  const std::uint64_t barrier = barriers_.under_way().front().request;
  return other == 0 ? barrier : std::min(other, barrier);
}

inline AsyncCollectives::Call AsyncCollectives::begin(Collectives& team, ProgressEngine::Lock& held,
                                                      bool is_barrier) {
  while (under_way_.size() + barriers_.under_way().size() >= kMaxUnderWay) {
    const std::uint64_t number = oldest();
    held = {};
    await(number);
    held = engine_.lock();
  }
  engine_.check_team(team.key());
  const std::uint64_t number = team.count_async_call();
  const std::uint64_t tag = tag_of(team.key(), number);
  const std::uint64_t term = is_barrier ? ~tag : tag;
  checksum_ += team.members().rank() == 0 ? term - term * team.members().size() : term;
  engine_.status().started_team.set(team.key());
  engine_.status().started_number.set(number);
  ++started_;
  engine_.set_background(this);
  return {team.key(), number, tag};
}

Request AsyncCollectives::start_barrier(Collectives& team) {
  ProgressEngine::Lock held = engine_.lock();
  const Call call = begin(team, held, true);
  barriers_.add(started_, call.number, team);
  barriers_.advance();
  if (barriers_.find(started_) == nullptr) return {};
  return {Request::kCollective, started_, Request::Kind::kBorrowsToTheEnd};
}

void AsyncCollectives::finish_barriers(const Collectives& team) {
  ProgressEngine::Lock held = engine_.lock();
  std::uint64_t last = 0;
  for (const AsyncBarriers::Barrier& barrier : barriers_.under_way()) {
    if (barrier.team == &team) last = barrier.request;
  }
  held = {};
  await(last);
}

void AsyncCollectives::fail_team(std::uint64_t team, const Error& error) {
  for (const std::uint64_t request : barriers_.drop(team)) failed_.emplace(request, error);
  std::erase_if(under_way_, [&](const auto& entry) {
    if (entry.second.call.team != team) return false;
    matcher_.discard(entry.second.call.tag);
    failed_.emplace(entry.first, error);
    return true;
  });
}

Request AsyncCollectives::start(Collectives& team, const CallSignature& signature,
                                Arguments arguments) {
  ProgressEngine::Lock held = engine_.lock();
  const Call call = begin(team, held, false);
  const Membership& members = team.members();
  const int rank = members.rank();
  const int reach = rank == 0 ? members.size() : rank & -rank;
  std::vector<int> children;
  int towards_root = -1;
  for (int distance = 1; distance < reach && rank + distance < members.size(); distance *= 2) {
    children.push_back(members.job_rank(rank + distance));
    if (rank + distance <= signature.root && signature.root < rank + 2 * distance) {
      towards_root = children.back();
    }
  }
  const std::size_t bytes = arguments.bytes();
  const std::size_t unexpected_bytes = (children.size() + 1) * (std::min(bytes, kPassBytes) + 1024);
  const std::uint64_t number = started_;
  under_way_
      .emplace(number,
               Operation{std::move(arguments), signature, call,
                         rank == 0 ? std::nullopt : std::optional(members.job_rank(rank - reach)),
                         std::move(children), towards_root, matcher_.allow(unexpected_bytes)})
      .first->second.begin_pass(0, bytes <= kMaxFirstPassBytes ? bytes : 0);
  // What goes to other ranks is counted as the messages that carry it.
  engine_.count(team.route(), telemetry::Operation::kCollective, 0);
  engine_.run_background();
  return {Request::kCollective, number, Request::Kind::kBorrowsToTheEnd};
}

bool AsyncCollectives::advance() {
  bool worked = barriers_.advance();
  for (auto entry = under_way_.begin(); entry != under_way_.end();) {
    Operation& operation = entry->second;
    while (operation.phase != Operation::Phase::kDone && step(operation)) worked = true;
    if (operation.phase != Operation::Phase::kDone) {
      ++entry;
      continue;
    }
    if (operation.mismatch) mismatched_.emplace(entry->first, operation.signature);
    entry = under_way_.erase(entry);
  }
  if (oldest() == 0) engine_.set_background(nullptr);
  if (Network* network = engine_.network(); worked && network != nullptr) network->send_coalesced();
  return worked;
}

bool AsyncCollectives::step(Operation& operation) {
  using enum Operation::Phase;
  const auto& [from, to, reduction, keep] = operation.arguments;
  const auto move_on = [&](Operation::Phase next) {
    operation.phase = next;
    operation.next_child = 0;
    return true;
  };
  if (operation.phase == kToParent)
    return send(operation, *operation.parent) && move_on(kFromParent);
  if (operation.phase == kFromParent) {
    return receive(operation, *operation.parent) && move_on(kToChildren);
  }
  if (operation.next_child != operation.children.size()) {
    const int child = operation.children[operation.next_child];
    const bool done =
        operation.phase == kToChildren ? send(operation, child) : receive(operation, child);
    operation.next_child += done ? 1 : 0;
    return done;
  }
  if (operation.phase == kFromChildren) return move_on(operation.parent ? kToParent : kToChildren);

  if (operation.mismatch) return move_on(kDone);
  if (!to.empty()) copy_bytes(to.data() + operation.offset, operation.partial);
  const std::size_t total = operation.arguments.bytes();
  const std::size_t next = operation.offset + operation.bytes;
  if (next == total) return move_on(kDone);
  const std::size_t unit = reduction ? reduction->element_bytes : 1;
  operation.begin_pass(next, std::min(kPassBytes - kPassBytes % unit, total - next));
  operation.first_pass = false;
  return true;
}

bool AsyncCollectives::send(Operation& operation, int rank) {
  const std::array<std::uint64_t, 2> words{operation.signature.id(), operation.mismatch};
  const bool needs_none = operation.signature.call == Collective::kReduce &&
                          operation.phase == Operation::Phase::kToChildren &&
                          rank != operation.towards_root;
  return matcher_.try_send(rank, operation.call.tag,
                           std::span(words).first(operation.first_pass ? 2 : 0),
                           needs_none ? Bytes() : operation.partial);
}

bool AsyncCollectives::receive(Operation& operation, int rank) {
  const std::optional<Packet> packet = matcher_.try_receive({operation.call.tag, rank});
  if (!packet) return false;
  const std::span<const std::uint64_t> words = packet->words();
  const Bytes data = packet->data();
  operation.mismatch |=
      (operation.first_pass &&
       (words.size() != 2 || words[0] != operation.signature.id() || words[1] != 0)) ||
      (!data.empty() && data.size() != operation.bytes);
  if (operation.mismatch || data.empty()) return true;
  if (operation.phase == Operation::Phase::kFromChildren && operation.arguments.reduction) {
    Reducer(*operation.arguments.reduction, engine_).append(operation.partial.data(), data);
  } else {
    operation.partial.assign(data.begin(), data.end());
  }
  return true;
}

void AsyncCollectives::await(std::uint64_t number) {
  Wait wait{telemetry::WaitCause::kNonBlocking};
  ProgressEngine::Lock held = engine_.lock();
  if (const AsyncBarriers::Barrier* barrier = barriers_.find(number)) {
    wait = {wait.cause, barrier->call, barrier->team->key(),
            static_cast<std::uint64_t>(Collective::kBarrier)};
  } else if (const auto found = under_way_.find(number); found != under_way_.end()) {
    const Operation& operation = found->second;
    wait = {wait.cause, operation.call.number, operation.call.team,
            static_cast<std::uint64_t>(operation.signature.call)};
  } else {
    return;
  }
  held = {};
  engine_.wait(wait, [&] {
    barriers_.advance();
    return !is_under_way(number);
  });
}

void AsyncCollectives::check_status(std::uint64_t number) {
  const ProgressEngine::Lock held = engine_.lock();
  if (const auto found = failed_.find(number); found != failed_.end()) {
    engine_.raise_loss(found->second);
  }
  if (const auto found = mismatched_.find(number); found != mismatched_.end()) {
    reported_.insert(number);
    fail(ErrorCode::kMismatch, "this rank started a non-blocking ", found->second.describe(),
         " where another started something else; all must start the same ones in one order");
  }
}

bool AsyncCollectives::test(std::uint64_t number, core::Polling polling) {
  const ProgressEngine::Lock held = engine_.lock();
  barriers_.advance();
  engine_.catch_up();
  if (polling == core::Polling::kOnce && is_under_way(number)) engine_.poll();
  check_status(number);
  return !is_under_way(number);
}

void AsyncCollectives::wait(std::uint64_t number) {
  await(number);
  check_status(number);
}

std::exception_ptr AsyncCollectives::wait_all() {
  while (oldest() != 0) await(oldest());
  try {
    for (const auto& [number, signature] : mismatched_) {
      if (!reported_.contains(number)) check_status(number);
    }
  } catch (const Error&) {
    return std::current_exception();
  }
  return nullptr;
}

}  // namespace farside
