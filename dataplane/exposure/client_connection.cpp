#include "exposure/client_connection.hpp"

#include <poll.h>

#include "base/socket.hpp"
#include "rma/operations.hpp"

namespace farside {

ClientConnection::ClientConnection(const ClientPort& port) {
  auto stream = std::make_unique<tcp::SocketStream>(port.host, port.port);
  // A reset overtakes what is unsent, and so tells the rank to drop a request that was given up.
  set_option(stream->socket(), SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
  socket_ = stream->socket().get();
  auto link = std::make_unique<tcp::StreamLink>(std::move(stream));
  link_ = link.get();
  auto connection = std::make_unique<SingleLinkConnection>(
      std::move(link),
      crypto_library().client(std::string(port.writes ? kWriterIdentity : kReaderIdentity),
                              port.secret),
      peer_);
  connection_ = connection.get();
  connection_->link().start();
  peer_.writer.connect(std::move(connection));
}

std::optional<int> ClientConnection::load() {
  const std::lock_guard held(mutex_);
  // The rank may have closed it. A write that has been sent cannot be sent again.
  if (in_flight_ == 0 && !peer_.failed()) link_->receive_more();
  return peer_.failed() ? std::nullopt : std::optional(in_flight_);
}

bool ClientConnection::advance() {
  if (peer_.failed()) {
    // This wakes the threads that wait for the socket, and the last of them closes it.
    waiters_ != 0 ? static_cast<void>(shutdown(socket_, SHUT_RDWR)) : peer_.close();
    changed_.notify_all();
    return false;
  }
  peer_.must_transmit = true;
  const bool sent = link_->send_more();
  return peer_.advance() || sent;
}

void ClientConnection::wait_for_socket(std::unique_lock<std::mutex>& held) {
  const bool sends = !peer_.failed() && link_->unsent() != 0;
  if (peer_.failed() || (polling_ && !sends)) return changed_.wait(held);
  const bool receives = !polling_;
  pollfd ready{socket_, static_cast<short>((receives ? POLLIN : 0) | (sends ? POLLOUT : 0))};
  // The rest of a packet is usually there by now.
  if (!receives || !link_->has_partial_packet() || !link_->receive_more()) {
    polling_ = true;
    ++waiters_;
    held.unlock();
    const int events =
        TEMP_FAILURE_RETRY(poll(&ready, 1, std::chrono::milliseconds(kIoTimeout).count()));
    held.lock();
    --waiters_;
    if (receives) polling_ = false;
    if (receives && events <= 0) {
      static_cast<Connection::Receiver&>(peer_).on_closed(
          concat("it has not answered for ", kIoTimeout.count(), " s"));
    } else if (receives && !peer_.failed()) {
      link_->receive_more();
    }
  }
  was_established_ |= connection_->link().established();
  changed_.notify_all();
}

template <class Operation>
SeqNo ClientConnection::start(const Capability& capability, Operation operation) {
  const std::lock_guard held(mutex_);
  ++in_flight_;
  const SeqNo seq =
      peer_.queue.submit([this, key = capability.key, operation](OpQueue& queue) mutable {
        if (std::exchange(authorized_key_, key) != key) {
          queue.writer().add(RecordKind::kAuthorize, bytes_of(key));
        }
        return operation(queue);
      });
  while (advance()) continue;
  return seq;
}

template <class Operation>
SeqNo ClientConnection::start_confirmed(const Capability& capability, Operation operation) {
  return start(capability, [operation](OpQueue& queue) mutable {
    const Step step = operation(queue);
    if (step != Step::kBlocked) queue.ask_for_confirmation(step == Step::kDone);
    return step;
  });
}

ClientConnection::Outcome ClientConnection::finish(SeqNo request) {
  std::unique_lock held(mutex_);
  OpQueue& queue = peer_.queue;
  while (!queue.completed(request)) {
    if (!advance() && !queue.completed(request)) wait_for_socket(held);
  }
  // If this thread has been the last to wait for a socket that has failed, it closes it.
  if (peer_.failed()) advance();
  --in_flight_;
  Outcome outcome{queue.failures().take(request)};
  if (outcome.error) {
    outcome.applied = outcome.error->code() == ErrorCode::kUnreachable
                          ? was_established_
                          : queue.failures().was_applied_in_part(request);
    queue.failures().forget(request);
  }
  return outcome;
}

SeqNo ClientConnection::probe(const Capability& capability) {
  return start(capability, [record = GetRecord{capability.handle, 0, 0}](OpQueue& queue) {
    queue.writer().add(RecordKind::kGet, bytes_of(record));
    queue.expect({}, true);
    return Step::kDone;
  });
}

SeqNo ClientConnection::transfer(const Capability& capability, std::uint64_t offset,
                                 const detail::Transfer& transfer, const Layout& layout) {
  const detail::Verb verb = transfer.action.verb;
  const Cursor cursor(layout, offset, transfer.action.element_bytes);
  const SegmentOffset place{capability.handle, offset};
  if (cursor.done()) return probe(capability);
  if (cursor.contiguous() && verb == detail::Verb::kGet) {
    return start(capability, GetOperation{place, transfer.result.first(cursor.left())});
  }
  if (cursor.contiguous() && verb == detail::Verb::kPut) {
    return start_confirmed(capability,
                           PutOperation{place, transfer.source.first(cursor.left()), false});
  }
  const BlocksOperation blocks{{capability.handle, transfer.action},
                               cursor,
                               transfer.source.data(),
                               transfer.result.data(),
                               false};
  return has_result(verb) ? start(capability, blocks) : start_confirmed(capability, blocks);
}

SeqNo ClientConnection::atomic(const Capability& capability, std::uint64_t offset,
                               const detail::AtomicCall& call, std::uint64_t& earlier) {
  earlier = 0;
  return start(capability, atomic_operation({capability.handle, offset}, call, &earlier));
}

SeqNo ClientConnection::send(const Capability& capability, std::uint32_t opcode,
                             std::span<const std::uint64_t> words, Bytes data) {
  const ClientMessage message{capability.handle, opcode, static_cast<std::uint32_t>(words.size())};
  return start_confirmed(capability, [message, words, data](OpQueue& queue) {
    const std::size_t bytes = words.size_bytes() + data.size();
    if (!queue.may_write()) return Step::kBlocked;
    std::byte* to = queue.writer().append(RecordKind::kClientMessage, bytes_of(message), bytes);
    copy_bytes(to, std::as_bytes(words));
    copy_bytes(to + words.size_bytes(), data);
    queue.note_write(bytes);
    return Step::kDone;
  });
}

}  // namespace farside
