#include "rma/remote_memory.hpp"

#include <cstring>

#include "rma/operations.hpp"
#include "rma/stripe_guard.hpp"

namespace farside {

using detail::Completion;
using detail::Place;
using host::Operation;
using host::Route;

RemoteMemory::Started RemoteMemory::start_put(const Place& to, Bytes from, bool confirmed,
                                              bool more_follows) {
  std::byte* address = segments_.locate(to, from.size(), "put");
  if (from.empty()) return {};
  engine_.count(address != nullptr ? Route::kSharedMemory : Route::kUcx, Operation::kPut,
                from.size());
  if (address != nullptr) {
    detail::copy_to_segment(address, from.data(), from.size());
    return {};
  }
  if (const NativeSegment* native = native_segment(to)) {
    return {submit(to.rank, NativePutOperation{native->address + to.offset, native->key.get(), from,
                                               confirmed}),
            true};
  }
  return {submit(to.rank, PutOperation{{to.segment, to.offset}, from, confirmed}, more_follows)};
}

RemoteMemory::Started RemoteMemory::start_get(const Place& from, std::span<std::byte> to) {
  const std::byte* address = segments_.locate(from, to.size(), "get");
  if (to.empty()) return {};
  engine_.count(address != nullptr ? Route::kSharedMemory : Route::kUcx, Operation::kGet,
                to.size());
  if (address != nullptr) {
    std::memmove(to.data(), address, to.size());
    return {};
  }
  if (const NativeSegment* native = native_segment(from)) {
    return {
        submit(from.rank, NativeGetOperation{native->address + from.offset, native->key.get(), to}),
        true};
  }
  return {submit(from.rank, GetOperation{{from.segment, from.offset}, to}), true};
}

std::uint64_t RemoteMemory::atomic(const Place& word, const detail::AtomicCall& call) {
  std::byte* address = segments_.locate_word(word, call.width, "atomic");
  engine_.count(address != nullptr ? Route::kSharedMemory : Route::kUcx, Operation::kAtomic,
                call.width);
  if (address != nullptr) {
    const detail::Window& window = *detail::find_window(word.segment, word.rank);
    const std::uint64_t earlier = *apply_atomic_call(call, window, word.offset, &engine_.session());
    if (call.op != detail::AtomicOp::kLoad) detail::wake_watcher(*window.doorbell);
    return earlier;
  }
  std::uint64_t earlier = 0;
  const Submitted atomic =
      submit(word.rank, SmallOperation<AtomicRecord>{
                            RecordKind::kAtomic,
                            {word.segment, word.offset, call.operand, call.expected,
                             static_cast<std::uint32_t>(call.op), call.width, call.fetching},
                            std::as_writable_bytes(std::span(&earlier, call.fetching ? 1 : 0))});
  if (call.fetching) messenger_.wait_completed(atomic);
  return earlier;
}

void RemoteMemory::put_signal(const Place& to, Bytes from, const Place& signal,
                              const detail::AtomicCall& call) {
  segments_.locate_word(signal, call.width, "put_signal's signal");
  if (to.rank != signal.rank) {
    fail(ErrorCode::kInvalidArgument, "put_signal has its data at rank ", to.rank,
         " and its signal at rank ", signal.rank, "; they must be at one rank");
  }
  static_cast<void>(put(to, from, Completion::kBlocking, true));
  atomic(signal, call);
}

const NativeSegment* RemoteMemory::native_segment(const Place& place) {
  if (!native_) return nullptr;
  Network& network = *engine_.network();
  Network::Lock held = network.lock();
  Peer& peer = network.peer(place.rank);
  auto known = peer.native_segments.find(place.segment);
  if (known == peer.native_segments.end()) {
    held.unlock();
    KeyAnswer answer;
    messenger_.wait_completed(submit(
        place.rank, SmallOperation<std::uint64_t>{RecordKind::kKeyQuery, place.segment,
                                                  std::as_writable_bytes(std::span(&answer, 1))}));
    held = network.lock();
    NativeSegment segment{.address = answer.address};
    if (answer.key_bytes != 0) {
      segment.key = peer.link.endpoint().unpack_key({answer.key.data(), answer.key_bytes});
    }
    known = peer.native_segments.try_emplace(place.segment, std::move(segment)).first;
  }
  return known->second.key ? &known->second : nullptr;
}

Messenger::Submitted RemoteMemory::start_flush(Peer& peer) {
  const Ticket ticket = peer.pipeline.flush();
  if (ticket != 0) engine_.network()->send_now(peer);
  return {&peer.pipeline, peer.rank, ticket};
}

void RemoteMemory::flush(int rank) {
  engine_.placement().check_rank(rank, "flush");
  if (engine_.placement().local_index(rank) >= 0) return;
  Network::Lock held = engine_.network()->lock();
  Peer* peer = engine_.network()->connected_peer(rank);
  if (peer == nullptr) return;
  const Submitted flush = start_flush(*peer);
  held.unlock();
  messenger_.wait_completed(flush);
}

void RemoteMemory::flush_listed() {
  std::vector<Submitted> flushes;
  Network::Lock held = engine_.network()->lock();
  // A peer stays listed until it is seen settled, since another thread's flush must wait too.
  std::erase_if(unflushed_, [&](Peer* peer) {
    peer->listed_for_flush = !peer->pipeline.settled();
    if (peer->listed_for_flush) flushes.push_back(start_flush(*peer));
    return !peer->listed_for_flush;
  });
  held.unlock();
  for (const Submitted& flush : flushes) messenger_.wait_completed(flush);
}

Messenger::Submitted RemoteMemory::find(int rank, Ticket ticket) {
  const Network::Lock held = engine_.network()->lock();
  return {&engine_.network()->peer(rank).pipeline, rank, ticket};
}

bool RemoteMemory::test(int rank, Ticket ticket) {
  const Pipeline& pipeline = *find(rank, ticket).pipeline;
  if (!pipeline.completed(ticket)) engine_.poll();
  return pipeline.completed(ticket);
}

}  // namespace farside
