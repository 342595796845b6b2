#include "progress/remote_inbox.hpp"

namespace farside {
namespace {

struct Credit {
  std::uint32_t lane;
  std::uint32_t bytes;
};

}  // namespace

void RemoteInbox::accept_credits(Network& network) {
  network.router().route(RecordKind::kCredit, [](Peer& source, const Record& record) {
    const auto credit = record.describe<Credit>();
    if (credit.lane >= kLanes || credit.bytes > source.credit_spent[credit.lane]) {
      fail_malformed("credit that was never spent");
    }
    source.credit_spent[credit.lane] -= credit.bytes;
  });
}

RemoteInbox::RemoteInbox(Network& network, Lane lane) : network_(network), lane_(lane) {
  network.router().route(record_kind(lane),
                         [this](Peer& source, const Record& record) { store(source, record); });
}

void RemoteInbox::store(Peer& source, const Record& record) {
  Stored stored{.source = source.rank, .envelope = record.describe<Envelope>()};
  const Envelope& envelope = stored.envelope;
  if (envelope.argument_count > max_arguments_of(envelope.handler) ||
      envelope.payload_bytes > kMaxMediumBytes || envelope.body_bytes() != record.data.size() ||
      (envelope.is_long != 0 && envelope.payload_bytes != sizeof(LongTarget))) {
    fail_malformed("an active message that does not match its envelope");
  }
  if ((source.credit_lent[index_of(lane_)] += cost_of(envelope)) > kWindow) {
    fail_malformed("more messages than it has credit for");
  }
  std::size_t& owed = source.credit_owed[index_of(lane_)];
  owed += cost_of(envelope);
  if (owed >= kCreditStep)
    stored.returns_credit = static_cast<std::uint32_t>(std::exchange(owed, 0));

  const std::size_t start = arrivals_.size();
  arrivals_.resize(start + cost_of(envelope));
  copy_bytes(&arrivals_[start], bytes_of(stored));
  copy_bytes(arrivals_.data() + start + sizeof stored, record.data);
  has_arrivals_.store(true, std::memory_order_relaxed);
}

void RemoteInbox::take_arrivals() {
  draining_.clear();
  // What a burst from many peers has grown is not kept.
  if (draining_.capacity() > 4 * kWindow) draining_.shrink_to_fit();
  next_ = 0;
  ++batches_;
  const Network::Lock held = network_.lock();
  arrivals_.swap(draining_);
  has_arrivals_.store(false, std::memory_order_relaxed);
}

void RemoteInbox::return_credit(int source, std::uint32_t bytes) {
  const Network::Lock held = network_.lock();
  Peer& peer = network_.peer(source);
  peer.credit_lent[index_of(lane_)] -= bytes;
  peer.writer.add(RecordKind::kCredit,
                  bytes_of(Credit{static_cast<std::uint32_t>(index_of(lane_)), bytes}));
  network_.send_now(peer);
}

}  // namespace farside
