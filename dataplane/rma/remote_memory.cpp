#include "rma/remote_memory.hpp"

#include <cstring>

#include "rma/operations.hpp"

namespace farside {

using core::Completion;
using detail::Place;
using telemetry::Operation;
using telemetry::Route;

namespace {

bool needs_response(Request::Kind kind, core::Stage stage) {
  return stage == core::Stage::kComplete || kind != Request::Kind::kBorrowsUntilSent;
}

}  // namespace

RemoteMemory::RemoteMemory(ProgressEngine& engine, SegmentTable& segments, bool rdma)
    : submitter_(engine), engine_(engine), segments_(segments), rdma_(rdma) {
  if (engine_.network() == nullptr) return;
  RecordRouter& router = engine_.network()->router();
  serve_memory(router, *this, Copying::kFastest);
  segments.fetch_part = [this](std::uint64_t segment, int rank) {
    const KeyResponse response = ask_about(segment, rank);
    return SegmentRecord::Part{response.bytes, response.address};
  };
  router.route(RecordKind::kKeyQuery, [](Peer& source, const Record& record) {
    const SegmentRecord& segment = SegmentTable::find(record.describe<std::uint64_t>(), "access");
    KeyResponse response{.address = reinterpret_cast<std::uintptr_t>(segment.own.data()),
                         .bytes = segment.own.size()};
    if (segment.registration && segment.registration->packed_key().size() <= response.key.size()) {
      response.key_bytes =
          segment.registration->packed_key().copy(response.key.data(), response.key.size());
    }
    source.writer.add(RecordKind::kResponse, {}, bytes_of(response));
  });
}

/// A rank may do anything to any segment whose key it knows.
const detail::Window& RemoteMemory::resolve(Peer& /*source*/, std::uint64_t segment,
                                            const Access& access) {
  return segments_.own_window(segment, access.action);
}

RemoteMemory::Issued RemoteMemory::start_put(const Place& to, Bytes from, bool confirmed,
                                             bool more_follows) {
  std::byte* address = segments_.locate(to, from.size(), "put");
  if (from.empty()) return {};
  address != nullptr ? engine_.count_local(Operation::kPut, to.rank, from.size())
                     : engine_.count_remote(Operation::kPut, to.rank, from.size());
  if (address != nullptr) {
    detail::copy_to_segment(address, from.data(), from.size());
    return {};
  }
  if (const auto [remote, key] = rdma_access(to); key != nullptr) {
    return {submit(to.rank, RdmaPutOperation{remote, key, from, confirmed}), true};
  }
  return {submit(to.rank, PutOperation{{to.segment, to.offset}, from, confirmed}, more_follows)};
}

RemoteMemory::Issued RemoteMemory::start_get(const Place& from, std::span<std::byte> to) {
  const std::byte* address = segments_.locate(from, to.size(), "get");
  if (to.empty()) return {};
  address != nullptr ? engine_.count_local(Operation::kGet, from.rank, to.size())
                     : engine_.count_remote(Operation::kGet, from.rank, to.size());
  if (address != nullptr) {
    std::memmove(to.data(), address, to.size());
    return {};
  }
  if (const auto [remote, key] = rdma_access(from); key != nullptr) {
    return {submit(from.rank, RdmaGetOperation{remote, key, to}), true};
  }
  return {submit(from.rank, GetOperation{{from.segment, from.offset}, to}), true};
}

RemoteMemory::Issued RemoteMemory::start_remote_atomic(const Place& word,
                                                       const detail::AtomicCall& call,
                                                       void* earlier) {
  engine_.count_remote(Operation::kAtomic, word.rank, call.width);
  return {submit(word.rank, atomic_operation({word.segment, word.offset}, call, earlier)),
          earlier != nullptr};
}

void RemoteMemory::put_signal(const Place& to, Bytes from, const Place& signal,
                              const detail::AtomicCall& call) {
  segments_.locate_word(signal, call.width, "put_signal's signal");
  if (to.rank != signal.rank) {
    fail(ErrorCode::kInvalidArgument, "put_signal has its data at rank ", to.rank,
         " and its signal at rank ", signal.rank, "; they must be at one rank");
  }
  if (is_registered(to.segment)) [[unlikely]] {
    // Only its owner knows the bounds, and data that is refused must get no signal.
    const Issued data = start_put(to, from, true);
    if (data.operation.queue != nullptr) submitter_.wait_completed(data.operation);
  } else {
    static_cast<void>(put(to, from, Completion::kBlocking, true));
  }
  start_atomic(signal, call, nullptr);
}

KeyResponse RemoteMemory::ask_about(std::uint64_t segment, int rank) {
  KeyResponse response;
  SmallOperation<std::uint64_t> query{RecordKind::kKeyQuery, segment,
                                      std::as_writable_bytes(std::span(&response, 1))};
  Submitted asked;
  // The caller may be a handler, or hold a `HandlerLock`. The answer needs no handler at either
  // end.
  engine_.wait<false>(
      {.cause = telemetry::WaitCause::kCompletion, .subject = static_cast<std::uint64_t>(rank)},
      [&] {
        if (asked.queue == nullptr) {
          asked = submitter_.try_submit(rank, query, [](Peer& /*peer*/) { return true; });
        }
        return asked.queue != nullptr && asked.queue->completed(asked.seq);
      });
  submitter_.check_status(asked, false);
  return response;
}

std::pair<std::uint64_t, const RemoteKey*> RemoteMemory::rdma_access(const Place& place) {
  if (!rdma_ || is_registered(place.segment)) return {};
  Network& network = *engine_.network();
  Network::Lock held = network.lock();
  Peer& peer = network.peer(place.rank);
  auto known = peer.rdma_segments.find(place.segment);
  if (known == peer.rdma_segments.end()) {
    held.unlock();
    const KeyResponse response = ask_about(place.segment, place.rank);
    held = network.lock();
    RdmaSegment segment{.address = response.address};
    // A connection whose `Rdma` has been asked for cannot fall back to TCP.
    const bool has_key = response.key_bytes != 0 && response.key_bytes <= response.key.size();
    if (Rdma* rdma = has_key ? peer.writer.rdma() : nullptr) {
      segment.key = rdma->unpack_key({response.key.data(), response.key_bytes});
    }
    known = peer.rdma_segments.try_emplace(place.segment, std::move(segment)).first;
  }
  return {known->second.address + place.offset, known->second.key.get()};
}

Submitted RemoteMemory::start_flush(Peer& peer) {
  const SeqNo seq = peer.queue.flush();
  if (seq != 0) engine_.network()->send_now(peer);
  return {&peer.queue, peer.rank, seq};
}

inline Submitted RemoteMemory::start_flush(int rank) {
  engine_.placement().check_rank(rank, "flush");
  if (engine_.placement().local_index(rank) >= 0) return {};
  engine_.check_reachable(rank);
  const Network::Lock held = engine_.network()->lock();
  Peer* peer = engine_.network()->connected_peer(rank);
  return peer == nullptr ? Submitted{} : start_flush(*peer);
}

void RemoteMemory::flush(int rank) {
  if (const Submitted flush = start_flush(rank); flush.queue != nullptr) {
    submitter_.wait_completed(flush, true);
  }
}

Request RemoteMemory::flush_async(int rank) {
  return {rank, start_flush(rank).seq, Request::Kind::kFlush};
}

bool RemoteMemory::has_room(int rank) const {
  engine_.placement().check_rank(rank, "an operation");
  return engine_.placement().local_index(rank) >= 0 ||
         submitter_.has_room(rank, [](const Peer& /*peer*/) { return true; });
}

inline std::vector<Submitted> RemoteMemory::start_flushes() {
  std::vector<Submitted> flushes;
  const Network::Lock held = engine_.network()->lock();
  // A peer stays listed until it is seen settled, since another thread's flush must wait too.
  std::erase_if(unflushed_, [&](Peer* peer) {
    if (peer->lost()) {
      peer->listed_for_flush = !peer->queue.settled();
    } else {
      const Submitted flush = start_flush(*peer);
      peer->listed_for_flush = flush.seq != 0;
      if (peer->listed_for_flush) flushes.push_back(flush);
    }
    return !peer->listed_for_flush;
  });
  return flushes;
}

void RemoteMemory::flush_listed(bool reports_losses) {
  for (const Submitted& flush : start_flushes()) {
    try {
      submitter_.wait_completed(flush, true);
    } catch (const Error& error) {
      if (!error.is_recoverable()) throw;
    }
  }
  if (!reports_losses || !engine_.degraded()) return;
  if (const std::optional<Error> loss = unlist_lost()) engine_.raise_loss(*loss);
}

std::optional<Error> RemoteMemory::unlist_lost() {
  std::optional<Error> loss;
  const Network::Lock held = engine_.network()->lock();
  std::erase_if(unflushed_, [&](Peer* peer) {
    if (!peer->lost()) return false;
    if (peer->queue.take_dropped()) loss = peer->failure();
    peer->listed_for_flush = false;
    return true;
  });
  return loss;
}

void RemoteMemory::forget_lost_operations() {
  if (engine_.network() != nullptr) unlist_lost();
}

void RemoteMemory::settle() {
  if (engine_.network() == nullptr) return;
  for (const Submitted& flush : start_flushes()) submitter_.wait_quietly(flush);
}

Submitted RemoteMemory::find(int rank, SeqNo seq) {
  const Network::Lock held = engine_.network()->lock();
  return {&engine_.network()->peer_of(rank, seq).queue, rank, seq};
}

bool RemoteMemory::test(int rank, SeqNo seq, Request::Kind kind, core::Stage stage,
                        core::Polling polling) {
  return submitter_.test(find(rank, seq), needs_response(kind, stage),
                         kind == Request::Kind::kFlush, polling);
}

void RemoteMemory::wait(int rank, SeqNo seq, Request::Kind kind, core::Stage stage) {
  needs_response(kind, stage)
      ? submitter_.wait_completed(find(rank, seq), kind == Request::Kind::kFlush)
      : submitter_.wait_sent(find(rank, seq));
}

}  // namespace farside
