#include "messaging/pipeline.hpp"

#include <algorithm>

namespace farside {

Ticket Pipeline::flush() {
  if (settled()) return 0;
  return submit([](Pipeline& self) {
    if (!self.native_.empty() || !self.native_written_.empty()) {
      self.flush_native(self.begin_native());
      return Step::kDone;
    }
    if (!self.may_ask(0)) return Step::kBlocked;
    self.ask_for_confirmation(true);
    return Step::kDone;
  });
}

bool Pipeline::advance() {
  constexpr int kMaxSteps = 8;
  bool worked = retire_native();
  // Small operations do not count against the bound: they are cheap, and the backlog is bounded.
  for (int steps = 0; steps < kMaxSteps && !backlog_.empty(); worked = true) {
    const Step step = backlog_.front()->step(*this);
    if (step == Step::kBlocked) break;
    if (finish_step(step)) {
      backlog_.pop_front();
    } else {
      ++steps;
    }
  }
  return retire_native() || worked;
}

void Pipeline::expect(std::span<std::byte> into, bool completes) {
  expect(into.size(), completes, nullptr);
  answers_.back().into = into.data();
}

void Pipeline::expect(std::size_t bytes, bool completes, std::function<void(Bytes)> unpack) {
  // The peer acts on records in order, so this answer confirms every write before it.
  answers_.push_back(
      {bytes, completes ? running() : 0, unasked_bytes_, nullptr, std::move(unpack)});
  asked_bytes_ += std::exchange(unasked_bytes_, 0);
  answer_bytes_ += bytes + kAnswerOverhead;
}

void Pipeline::on_answer(Bytes data) {
  if (answers_.empty() || answers_.front().bytes != data.size()) {
    fail_malformed("an answer that nothing asked for");
  }
  const Answer answer = std::move(answers_.front());
  answers_.pop_front();
  answer_bytes_ -= data.size() + kAnswerOverhead;
  asked_bytes_ -= answer.confirms_bytes;
  answer.unpack ? answer.unpack(data) : copy_bytes(answer.into, data);
  if (answer.completes != 0) completed_.store(answer.completes, std::memory_order_release);
}

bool Pipeline::may_go_native(std::uint64_t first, std::uint64_t last) {
  if (unasked_bytes_ != 0) ask_for_confirmation(false);
  if (!answers_.empty() || native_.size() >= kMaxBacklog) return false;
  const bool overlaps = first < native_written_.last && native_written_.first < last;
  return (!overlaps && !native_flushing_) || settle_native();
}

Pending& Pipeline::begin_native() {
  return native_.emplace_back(Native{.completes = running()}).pending;
}

void Pipeline::note_native_write(std::uint64_t first, std::uint64_t last) {
  native_written_ = {std::min(native_written_.first, first), std::max(native_written_.last, last)};
}

void Pipeline::flush_native(Pending& pending) {
  link_.endpoint().flush(pending);
  native_written_ = {};
  native_flushing_ = true;
}

bool Pipeline::settle_native() {
  if (!native_written_.empty()) flush_native(native_.emplace_back().pending);
  retire_native();
  return native_.empty();
}

bool Pipeline::retire_native() {
  bool any = false;
  for (; !native_.empty() && native_.front().pending.count == 0; any = true) {
    if (const Ticket ticket = native_.front().completes; ticket != 0) {
      completed_.store(ticket, std::memory_order_release);
    }
    native_.pop_front();
  }
  if (native_.empty()) native_flushing_ = false;
  return any;
}

}  // namespace farside
