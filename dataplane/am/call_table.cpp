#include "am/call_table.hpp"

#include <algorithm>
#include <memory>

#include "base/clock.hpp"

namespace farside {
namespace {

/// A payload that is too large to be written where the transport has room.
struct PackedPayload {
  PackedPayload(std::size_t count, detail::PayloadWriter write)
      : memory(std::make_unique_for_overwrite<std::byte[]>(count)), bytes(memory.get(), count) {
    write(memory.get());
  }

  std::unique_ptr<std::byte[]> memory;
  Bytes bytes;
};

}  // namespace

CallTable::CallTable(AmSender& am_sender)
    : am_sender_(am_sender), engine_(am_sender.engine()), large_(am_sender), slots_(1) {
  engine_.dispatcher().set(kResultHandler, "result", [this](Token& token) { on_result(token); });
  engine_.dispatcher().on_loss = [this](const Token& token, const Error& loss) {
    const bool is_call = token.is_request() && token.handler() >= Dispatcher::kRawHandlers &&
                         !token.arguments().empty();
    if (is_call) pass_on(token.source(), token.arguments()[0], loss);
  };
}

std::uint32_t CallTable::request(int rank, int handler, bool wants_result, std::size_t bytes,
                                 detail::PayloadWriter write) {
  const bool in_handler = detail::restrictions != 0;
  if (bytes <= kMaxMediumBytes && !in_handler) {
    if (wants_result) return call(rank, handler, bytes, write);
    send(rank, handler, bytes, write);
    return detail::kNoCall;
  }
  check(rank, handler);
  engine_.check_reachable(rank);
  if (in_handler) am_sender_.deferred().check_room(bytes);
  std::optional<PackedPayload> packed;
  if (bytes > kMaxMediumBytes) packed.emplace(bytes, write);
  const std::uint32_t number = wants_result ? open(rank) : detail::kNoCall;
  try {
    packed ? large_.send(Lane::kRequest, rank, handler, number, packed->bytes, in_handler)
           : send_or_defer(Lane::kRequest, rank, handler, number, bytes, write);
  } catch (const Error& error) {
    if (wants_result) close_unsent(number, error);
    throw;
  }
  return number;
}

void CallTable::answer_large(Token& token, std::size_t bytes, detail::PayloadWriter write) {
  Dispatcher::check_may_reply(token);
  large_.send(Lane::kReply, token.source(), kResultHandler, token.arguments()[0],
              PackedPayload(bytes, write).bytes, false);
}

void CallTable::send_or_defer(Lane lane, int rank, int handler, std::uint32_t number,
                              std::size_t bytes, detail::PayloadWriter write) {
  const Envelope envelope = envelope_for(handler, number == detail::kNoCall ? 0 : 1, bytes);
  am_sender_.send_or_defer(lane, rank, envelope, [&](std::byte* body) {
    write(body + envelope.payload_offset());
    if (number != detail::kNoCall) copy_bytes(body, bytes_of(number));
  });
}

void CallTable::forward(Token& token, std::uint32_t number) {
  check_number(number);
  if (token.arguments().empty()) return give_up(number);
  Slot& slot = slots_[number];
  if (slot.state == State::kAnswered) {
    slot.lost_rank == Error::kNoRank ? pass_on(token.source(), token.arguments()[0], slot.result())
                                     : pass_on(token.source(), token.arguments()[0], slot.loss());
    return close(number);
  }
  slot.state = State::kForwarded;
  slot.origin = token.source();
  slot.next = token.arguments()[0];
  am_sender_.deferred().note_owed(slot.origin, 1);
}

void CallTable::pass_on(int rank, std::uint32_t number, Bytes result) {
  am_sender_.deferred().check_room(result.size());
  if (result.size() > kMaxMediumBytes) {
    return large_.send(Lane::kReply, rank, kResultHandler, number, result, true);
  }
  send_or_defer(Lane::kReply, rank, kResultHandler, number, result.size(),
                [result](std::byte* payload) { copy_bytes(payload, result); });
}

void CallTable::pass_on(int rank, std::uint32_t number, const Error& loss) {
  const std::string_view text = std::string_view(loss.what()).substr(0, kMaxMediumBytes);
  const std::array<std::uint32_t, 2> arguments{number, static_cast<std::uint32_t>(loss.rank())};
  const Envelope envelope = envelope_for(kResultHandler, arguments.size(), text.size());
  am_sender_.send_or_defer(Lane::kReply, rank, envelope, [&](std::byte* body) {
    copy_bytes(body, bytes_of(arguments));
    copy_bytes(body + envelope.payload_offset(), std::as_bytes(std::span(text)));
  });
}

void CallTable::on_failure(Token& token) {
  const std::span<const std::uint32_t> arguments = token.arguments();
  const State state = arguments.size() == 2 && arguments[0] < slots_.size()
                          ? slots_[arguments[0]].state
                          : State::kFree;
  if (state == State::kFree || state == State::kAnswered ||
      !engine_.placement().contains(static_cast<int>(arguments[1]))) {
    fail_malformed("a result that no call waits for");
  }
  const std::string_view text(reinterpret_cast<const char*>(token.payload().data()),
                              token.payload().size());
  fail_call(arguments[0], {ErrorCode::kRankLost, static_cast<int>(arguments[1]), printable(text)});
}

void CallTable::fail_call(std::uint32_t number, const Error& loss) {
  Slot& slot = slots_[number];
  if (slot.state == State::kWaiting) {
    const Bytes text = std::as_bytes(std::span(std::string_view(loss.what())));
    slot.large.assign(text.begin(), text.end());
    slot.bytes = text.size();
    slot.lost_rank = loss.rank();
    slot.state = State::kAnswered;
    ++failures_;
    return;
  }
  if (slot.state == State::kForwarded) {
    am_sender_.deferred().note_owed(slot.origin, -1);
    pass_on(slot.origin, slot.next, loss);
  }
  readers_.erase(number);
  close(number);
}

void CallTable::fail_lost(std::span<const int> sorted_ranks) {
  const auto is_lost = [&](int rank) { return std::ranges::binary_search(sorted_ranks, rank); };
  for (const int rank : sorted_ranks) large_.forget_sender(rank);
  for (std::uint32_t number = 1; number < slots_.size(); ++number) {
    Slot& slot = slots_[number];
    if (slot.state == State::kForwarded && is_lost(slot.origin)) {
      am_sender_.deferred().note_owed(slot.origin, -1);
      slot.state = State::kAbandoned;
    }
    if (slot.state != State::kFree && slot.state != State::kAnswered && is_lost(slot.rank)) {
      fail_call(number, *engine_.losses().of_rank(slot.rank));
    }
  }
}

void CallTable::close_unsent(std::uint32_t number, const Error& error) {
  if (!error.is_recoverable()) return;
  const ProgressEngine::Lock held = engine_.lock();
  close(number);
}

void CallTable::grow() {
  {
    const std::lock_guard held(abandoned_mutex_);
    for (const std::uint32_t number : std::exchange(abandoned_, {})) give_up(number);
  }
  if (first_free_ != detail::kNoCall) return;
  first_free_ = static_cast<std::uint32_t>(slots_.size());
  slots_.emplace_back();
}

void CallTable::close(std::uint32_t number) noexcept {
  Slot& slot = slots_[number];
  if (!slot.large.empty()) {
    slot.large = std::vector<std::byte>();
    slot.lost_rank = Error::kNoRank;
  }
  slot.state = State::kFree;
  slot.next = std::exchange(first_free_, number);
}

void CallTable::on_result(Token& token) {
  if (token.arguments().size() != 1) [[unlikely]]
    return on_failure(token);
  const std::uint32_t number = token.arguments()[0];
  const std::span<std::byte> result = token.payload();
  if (number >= slots_.size() || slots_[number].state != State::kWaiting) [[unlikely]] {
    return on_unawaited_result(number, result);
  }
  Slot& slot = slots_[number];
  slot.bytes = result.size();
  if (result.size() <= Envelope::kAlignment) {
    // Every body has room up to the next multiple of 16, and a fixed size needs no call.
    if (!result.empty()) copy_bytes(slot.small.data(), {result.data(), Envelope::kAlignment});
  } else if (result.size() <= slot.small.size()) {
    copy_bytes(slot.small.data(), result);
  } else {
    slot.large.assign(result.begin(), result.end());
  }
  slot.state = State::kAnswered;
}

void CallTable::on_unawaited_result(std::uint32_t number, Bytes result) {
  const State state = number < slots_.size() ? slots_[number].state : State::kFree;
  if (state == State::kForwarded) {
    pass_on(slots_[number].origin, slots_[number].next, result);
    am_sender_.deferred().note_owed(slots_[number].origin, -1);
  } else if (state == State::kHasReader) {
    readers_.extract(number).mapped()(result);
  } else if (state != State::kAbandoned) {
    fail_malformed("a result that no call waits for");
  }
  close(number);
}

void CallTable::check_number(std::uint32_t number) {
  if (number == detail::kNoCall) {
    fail(ErrorCode::kStaleHandle, "a Future that has no call, or whose result has been taken");
  }
}

void CallTable::check_defined(int handler) const {
  const ProgressEngine::Lock held = engine_.lock();
  if (handler < Dispatcher::kRawHandlers || !engine_.dispatcher().has(handler)) {
    fail(ErrorCode::kUnknownHandler, "a message for a handler that did not come from define");
  }
}

void CallTable::check_open(std::uint32_t number) const {
  const ProgressEngine::Lock held = engine_.lock();
  const State state = number < slots_.size() ? slots_[number].state : State::kFree;
  check_number(state == State::kWaiting || state == State::kAnswered ? number : detail::kNoCall);
}

bool CallTable::answered(std::uint32_t number) {
  check_number(number);
  const ProgressEngine::Lock held = engine_.lock();
  if (slots_[number].state != State::kAnswered) engine_.poll();
  return slots_[number].state == State::kAnswered;
}

std::optional<std::size_t> CallTable::wait_for_any(std::span<const std::uint32_t> numbers,
                                                   std::uint64_t deadline_ns) {
  const auto first = std::find_if(numbers.begin(), numbers.end(),
                                  [](std::uint32_t number) { return number != detail::kNoCall; });
  if (first == numbers.end()) {
    fail(ErrorCode::kStaleHandle, "wait_any has no future whose result is still to be taken");
  }
  ProgressEngine::Lock held = engine_.lock();
  const auto rank = static_cast<std::uint64_t>(slots_[*first].rank);
  held = {};
  std::optional<std::size_t> found;
  std::optional<std::uint64_t> replies_seen;
  const auto look = [&] {
    const std::uint64_t replies = engine_.handled(Lane::kReply) + failures_;
    if (std::exchange(replies_seen, replies) == replies) return false;
    // The slot of `kNoCall` is always free.
    const auto answered = std::find_if(first, numbers.end(), [this](std::uint32_t number) {
      return slots_[number].state == State::kAnswered;
    });
    if (answered != numbers.end()) found = answered - numbers.begin();
    return found.has_value();
  };
  engine_.wait({.cause = telemetry::WaitCause::kReply, .subject = rank, .deadline_ns = deadline_ns},
               [&] {
                 if (look()) return true;
                 if (deadline_ns == 0 || monotonic_ns() < deadline_ns) return false;
                 engine_.poll();
                 look();
                 return true;
               });
  return found;
}

void CallTable::take(std::uint32_t& number, detail::FunctionRef<void(Bytes)> read) {
  check_number(number);
  ProgressEngine::Lock held = engine_.lock();
  const auto rank = static_cast<std::uint64_t>(slots_[number].rank);
  held = {};
  engine_.wait({telemetry::WaitCause::kReply, rank}, [&, wanted = number] {
    const Slot& slot = slots_[wanted];
    if (slot.state != State::kAnswered) return false;
    if (slot.lost_rank != Error::kNoRank) [[unlikely]] {
      const Error loss = slot.loss();
      close(std::exchange(number, detail::kNoCall));
      engine_.raise_loss(loss);
    }
    read(slot.result());
    close(std::exchange(number, detail::kNoCall));
    return true;
  });
}

void CallTable::read_later(std::uint32_t number, std::function<void(Bytes)> read) {
  check_number(number);
  const ProgressEngine::Lock held = engine_.lock();
  if (slots_[number].state == State::kAnswered) {
    if (slots_[number].lost_rank == Error::kNoRank) read(slots_[number].result());
    return close(number);
  }
  slots_[number].state = State::kHasReader;
  readers_.emplace(number, std::move(read));
}

void CallTable::abandon(std::uint32_t number) noexcept {
  // Another thread may hold the engine's lock in a handler that waits for this one's HandlerLock.
  if (engine_.several_threads() && detail::restrictions != 0) {
    const std::lock_guard held(abandoned_mutex_);
    return abandoned_.push_back(number);
  }
  const ProgressEngine::Lock held = engine_.lock();
  give_up(number);
}

void CallTable::give_up(std::uint32_t number) noexcept {
  if (slots_[number].state == State::kAnswered) return close(number);
  slots_[number].state = State::kAbandoned;
}

}  // namespace farside
