#include "protocol/op_queue.hpp"

#include <algorithm>

namespace farside {

SeqNo OpQueue::flush() {
  if (lone_write_ != 0) flush_follows_lone_write_ = std::exchange(lone_write_, 0) == submitted_;
  if (settled()) return 0;
  return submit([](OpQueue& self) {
    if (!self.failures_.has_rejected() && (!self.rdma_.empty() || !self.rdma_written_.empty())) {
      self.flush_rdma(self.begin_rdma());
      return Step::kDone;
    }
    if (self.adopt_confirmation()) return Step::kDone;
    if (!self.may_ask(0)) return Step::kBlocked;
    self.ask_for_confirmation(true);
    return Step::kDone;
  });
}

void OpQueue::anticipate_flush() {
  if (unasked_bytes_ == 0 || lone_write_ != 0 || closed_) return;
  lone_write_ = submitted_;
  if (flush_follows_lone_write_ && idle() && may_ask(0)) {
    ask_for_confirmation(false);
    responses_.back().seq = lone_write_;
  }
}

bool OpQueue::adopt_confirmation() noexcept {
  if (unasked_bytes_ != 0 || responses_.empty()) return false;
  Expected& last = responses_.back();
  if (!last.is_flush || last.completes) return false;
  last.seq = running();
  last.completes = true;
  return true;
}

bool OpQueue::advance() {
  // Well within half of `ProgressOwner::kTermNs`, or the helper would wake in mid-transfer.
  constexpr int kMaxSteps = 3;
  bool worked = retire_rdma();
  // Small operations do not count against the bound: they are cheap, and the backlog is bounded.
  for (int steps = 0; steps < kMaxSteps && !idle(); worked = true) {
    const Step step = backlog_.front()->step(*this);
    if (step == Step::kBlocked) break;
    if (finish_step(step)) {
      backlog_.pop_front();
    } else {
      ++steps;
    }
  }
  return retire_rdma() || worked;
}

void OpQueue::expect(std::span<std::byte> into, bool completes) {
  expect(into.size(), completes, nullptr);
  responses_.back().into = into.data();
}

void OpQueue::expect(std::size_t bytes, bool completes, std::function<void(Bytes)> unpack) {
  // The peer acts on records in order, so this response confirms every write before it.
  responses_.push_back(
      {bytes, running(), completes, false, unasked_bytes_, nullptr, std::move(unpack)});
  asked_bytes_ += std::exchange(unasked_bytes_, 0);
  response_bytes_ += bytes + kResponseOverhead;
}

void OpQueue::ask_for_confirmation(bool completes) {
  writer_.add(RecordKind::kFlush, {});
  expect({}, completes);
  responses_.back().is_flush = true;
}

void OpQueue::on_response(Bytes data) {
  if (responses_.empty() || responses_.front().bytes != data.size()) {
    fail_malformed("a response that nothing asked for");
  }
  const Expected& response = responses_.front();
  if (response.unpack) {
    response.unpack(data);
  } else {
    copy_bytes(response.into, data);
  }
  if (!failures_.has_rejected()) [[likely]] {
    last_served_ = response.seq;
  } else if (response.is_flush && response.completes) {
    failures_.assign_rejected(response.seq, last_served_ == response.seq);
  }
  retire_response();
}

void OpQueue::on_error_response(const Error& error) {
  if (responses_.empty()) fail_malformed("a response that nothing asked for");
  const SeqNo seq = responses_.front().seq;
  failures_.add(seq, error, last_served_ == seq);
  retire_response();
}

void OpQueue::on_rejected(const Error& error) {
  if (asked_bytes_ + unasked_bytes_ == 0)
    fail_malformed("the rejection of a write that was never sent");
  failures_.add_rejected(error);
}

void OpQueue::retire_response() {
  const Expected& response = responses_.front();
  response_bytes_ -= response.bytes + kResponseOverhead;
  asked_bytes_ -= response.confirms_bytes;
  if (response.completes) completed_.store(response.seq, std::memory_order_release);
  responses_.pop_front();
}

void OpQueue::number_after(SeqNo seq) noexcept {
  submitted_ = seq;
  if (closed_) return;
  sent_ = seq;
  completed_ = seq;
}

void OpQueue::fail_all(const Error& error) {
  if (std::exchange(closed_, true)) return failures_.replace_loss(error);
  // Whether the program's flush fails must not depend on a confirmation that it did not ask for.
  dropped_ = !settled() || (lone_write_ != 0 && flush_follows_lone_write_);
  failures_.add_from(completed_.load(std::memory_order_relaxed) + 1, error);
  backlog_.clear();
  responses_.clear();
  rdma_.clear();
  sent_.store(UINT64_MAX, std::memory_order_release);
  completed_.store(UINT64_MAX, std::memory_order_release);
}

bool OpQueue::may_use_rdma(std::uint64_t first, std::uint64_t last) {
  if (unasked_bytes_ != 0) ask_for_confirmation(false);
  if (!responses_.empty() || rdma_.size() >= kMaxBacklog) return false;
  const bool overlaps = first < rdma_written_.last && rdma_written_.first < last;
  return (!overlaps && !rdma_flushing_) || settle_rdma();
}

InFlight& OpQueue::begin_rdma() {
  return rdma_.emplace_back(RdmaOperation{.completes = running()}).counter;
}

void OpQueue::note_rdma_write(std::uint64_t first, std::uint64_t last) {
  rdma_written_ = {std::min(rdma_written_.first, first), std::max(rdma_written_.last, last)};
}

void OpQueue::flush_rdma(InFlight& counter) {
  writer_.rdma()->flush(counter);
  rdma_written_ = {};
  rdma_flushing_ = true;
}

bool OpQueue::settle_rdma() {
  if (closed_) return true;
  if (!rdma_written_.empty()) flush_rdma(rdma_.emplace_back().counter);
  retire_rdma();
  return rdma_.empty();
}

bool OpQueue::retire_rdma() {
  bool any = false;
  for (; !rdma_.empty() && rdma_.front().counter.count == 0; any = true) {
    if (const SeqNo seq = rdma_.front().completes; seq != 0) {
      completed_.store(seq, std::memory_order_release);
    }
    rdma_.pop_front();
  }
  if (rdma_.empty()) rdma_flushing_ = false;
  return any;
}

}  // namespace farside
