#include "am/call_table.hpp"

namespace farside {

CallTable::CallTable(AmSender& am_sender)
    : am_sender_(am_sender), engine_(am_sender.engine()), slots_(1) {
  engine_.dispatcher().set(kResultHandler, "result", [this](Token& token) { on_result(token); });
}

void CallTable::grow() {
  {
    const std::lock_guard held(deferred_mutex_);
    for (const std::uint32_t number : std::exchange(deferred_, {})) give_up(number);
  }
  if (first_free_ != detail::kNoCall) return;
  first_free_ = static_cast<std::uint32_t>(slots_.size());
  slots_.emplace_back();
}

void CallTable::close(std::uint32_t number) noexcept {
  Slot& slot = slots_[number];
  if (!slot.large.empty()) slot.large = std::vector<std::byte>();
  slot.state = State::kFree;
  slot.next_free = std::exchange(first_free_, number);
}

void CallTable::on_result(Token& token) {
  const std::uint32_t number = token.arguments().empty() ? detail::kNoCall : token.arguments()[0];
  const State state = number < slots_.size() ? slots_[number].state : State::kFree;
  if (state == State::kAbandoned) return close(number);
  if (state != State::kWaiting) fail_malformed("a result that no call waits for");
  Slot& slot = slots_[number];
  const std::span<std::byte> result = token.payload();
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

void CallTable::check_number(std::uint32_t number) {
  if (number == detail::kNoCall) {
    fail(ErrorCode::kStaleHandle, "a Future that has no call, or whose result has been taken");
  }
}

bool CallTable::answered(std::uint32_t number) {
  check_number(number);
  const ProgressEngine::Lock held = engine_.lock();
  if (slots_[number].state != State::kAnswered) engine_.poll();
  return slots_[number].state == State::kAnswered;
}

void CallTable::take(std::uint32_t& number, detail::FunctionRef<void(const std::byte*)> read) {
  check_number(number);
  ProgressEngine::Lock held = engine_.lock();
  const auto rank = static_cast<std::uint64_t>(slots_[number].rank);
  held = {};
  engine_.wait({telemetry::WaitCause::kReply, rank}, [&, wanted = number] {
    const Slot& slot = slots_[wanted];
    if (slot.state != State::kAnswered) return false;
    read(slot.large.empty() ? slot.small.data() : slot.large.data());
    close(std::exchange(number, detail::kNoCall));
    return true;
  });
}

void CallTable::abandon(std::uint32_t number) noexcept {
  // Another thread may hold the engine's lock in a handler that waits for this one's HandlerLock.
  if (engine_.several_threads() && detail::restrictions != 0) {
    const std::lock_guard held(deferred_mutex_);
    return deferred_.push_back(number);
  }
  const ProgressEngine::Lock held = engine_.lock();
  give_up(number);
}

void CallTable::give_up(std::uint32_t number) noexcept {
  if (slots_[number].state == State::kAnswered) return close(number);
  slots_[number].state = State::kAbandoned;
}

}  // namespace farside
