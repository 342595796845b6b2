#include "coll/async_collectives.hpp"

#include <algorithm>

#include "coll/reducer.hpp"

namespace farside {
namespace {

constexpr std::size_t kMaxFirstPassBytes = 1024;
static_assert(detail::kMaxReducedElementBytes <= kMaxMediumBytes);
constexpr std::size_t kPassBytes = kMaxMediumBytes;

}  // namespace

void AsyncCollectives::Operation::begin_pass(std::size_t at, std::size_t count) {
  offset = at;
  bytes = count;
  const Bytes own = arguments.from.empty() ? Bytes() : arguments.from.subspan(at, count);
  partial.assign(own.begin(), own.end());
  phase = Phase::kFromChildren;
  next_child = 0;
}

int AsyncCollectives::Operation::awaited() const {
  const bool on_child = phase == Phase::kFromChildren || phase == Phase::kToChildren;
  return on_child && next_child < children.size() ? children[next_child] : parent.value_or(0);
}

Request AsyncCollectives::start(Collectives& team, const CallSignature& signature,
                                Arguments arguments) {
  ProgressEngine::Lock held = engine_.lock();
  while (under_way_.size() >= kMaxUnderWay) {
    const std::uint64_t oldest = under_way_.begin()->first;
    held = {};
    await(oldest);
    held = engine_.lock();
  }
  const Membership& members = team.members();
  const int rank = members.rank();
  const int reach = rank == 0 ? members.size() : rank & -rank;
  std::vector<int> children;
  for (int distance = 1; distance < reach && rank + distance < members.size(); distance *= 2) {
    children.push_back(members.job_rank(rank + distance));
  }
  const std::size_t bytes = arguments.to.size();
  const std::size_t unexpected_bytes = (children.size() + 1) * (std::min(bytes, kPassBytes) + 1024);
  const std::array origin{team.key(), team.count_async_call()};
  const std::uint64_t tag = hash_of(bytes_of(origin));
  checksum_ += rank == 0 ? tag - tag * members.size() : tag;
  const std::uint64_t number = ++started_;
  under_way_
      .emplace(number,
               Operation{std::move(arguments), signature, tag,
                         rank == 0 ? std::nullopt : std::optional(members.job_rank(rank - reach)),
                         std::move(children), matcher_.allow(unexpected_bytes)})
      .first->second.begin_pass(0, bytes <= kMaxFirstPassBytes ? bytes : 0);
  // What goes to other ranks is counted as the messages that carry it.
  engine_.count(team.route(), telemetry::Operation::kCollective, 0);
  engine_.set_background(this);
  engine_.run_background();
  return {Request::kCollective, number, true};
}

bool AsyncCollectives::advance() {
  bool worked = false;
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
  if (under_way_.empty()) engine_.set_background(nullptr);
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
  copy_bytes(to.data() + operation.offset, operation.partial);
  const std::size_t next = operation.offset + operation.bytes;
  if (next == to.size()) return move_on(kDone);
  const std::size_t unit = reduction ? reduction->element_bytes : 1;
  operation.begin_pass(next, std::min(kPassBytes - kPassBytes % unit, to.size() - next));
  operation.first_pass = false;
  return true;
}

bool AsyncCollectives::send(Operation& operation, int rank) {
  const std::array<std::uint64_t, 2> words{operation.signature.id(), operation.mismatch};
  return matcher_.try_send(rank, operation.tag,
                           std::span(words).first(operation.first_pass ? 2 : 0), operation.partial);
}

bool AsyncCollectives::receive(Operation& operation, int rank) {
  const std::optional<Packet> packet = matcher_.try_receive({operation.tag, rank});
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
  const auto awaited = [&] {
    const ProgressEngine::Lock held = engine_.lock();
    const auto found = under_way_.find(number);
    return found == under_way_.end() ? -1 : found->second.awaited();
  };
  // One wait for each rank, so that `farside why` can name it.
  for (int rank = awaited(); rank >= 0; rank = awaited()) {
    engine_.wait(
        {telemetry::WaitCause::kMessage, static_cast<std::uint64_t>(rank), telemetry::kAnything},
        [&] { return awaited() != rank; });
  }
}

void AsyncCollectives::check_status(std::uint64_t number) {
  const ProgressEngine::Lock held = engine_.lock();
  if (const auto found = mismatched_.find(number); found != mismatched_.end()) {
    reported_.insert(number);
    fail(ErrorCode::kMismatch, "this rank started a non-blocking ", found->second.describe(),
         " where another started something else; all must start the same ones in one order");
  }
}

bool AsyncCollectives::test(std::uint64_t number) {
  const ProgressEngine::Lock held = engine_.lock();
  if (under_way_.contains(number)) engine_.poll();
  check_status(number);
  return !under_way_.contains(number);
}

void AsyncCollectives::wait(std::uint64_t number) {
  await(number);
  check_status(number);
}

std::exception_ptr AsyncCollectives::wait_all() {
  while (!under_way_.empty()) await(under_way_.begin()->first);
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
