#include "exposure/client_connection.hpp"

#include <poll.h>

#include "base/socket.hpp"
#include "rma/operations.hpp"

namespace farside {

ClientConnection::ClientConnection(const std::string& host, int port) {
  Fd socket = tcp::connect_to(host, port);
  // A reset overtakes what is unsent, and so tells the rank to drop a request that was given up.
  set_option(socket, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
  socket_ = socket.get();
  // Nothing has been sent to a rank that refuses the connection, which the caller can then tell.
  pollfd connecting{socket_, POLLOUT};
  int problem = ETIMEDOUT;
  socklen_t length = sizeof problem;
  if (TEMP_FAILURE_RETRY(poll(&connecting, 1, std::chrono::milliseconds(kIoTimeout).count())) > 0) {
    getsockopt(socket_, SOL_SOCKET, SO_ERROR, &problem, &length);
  }
  if (problem != 0) fail(ErrorCode::kUnreachable, std::generic_category().message(problem));
  auto connection = std::make_unique<tcp::StreamConnection>(
      std::make_unique<tcp::SocketStream>(std::move(socket)), peer_);
  connection_ = connection.get();
  peer_.writer.connect(std::move(connection));
}

bool ClientConnection::usable() const {
  pollfd idle{socket_, POLLIN};
  return !peer_.failed() && poll(&idle, 1, 0) == 0;
}

void ClientConnection::wait_for_socket() {
  if (connection_->has_partial_frame() && (connection_->receive_more() || peer_.failed())) return;
  pollfd ready{socket_, static_cast<short>(connection_->has_unsent() ? POLLIN | POLLOUT : POLLIN)};
  if (TEMP_FAILURE_RETRY(poll(&ready, 1, std::chrono::milliseconds(kIoTimeout).count())) <= 0) {
    return static_cast<Connection::Receiver&>(peer_).on_closed(
        concat("it has not answered for ", kIoTimeout.count(), " s"));
  }
  if (ready.revents != POLLOUT) connection_->receive_more();
  connection_->send_more();
}

template <class Operation>
void ClientConnection::run(const Capability& capability, Operation operation) {
  OpQueue& queue = peer_.queue;
  if (std::exchange(authorized_key_, capability.key) != capability.key) {
    peer_.writer.add(RecordKind::kAuthorize, bytes_of(capability.key));
  }
  queue.failures().forget();
  const SeqNo seq = queue.submit(operation);
  while (!queue.completed(seq)) {
    peer_.must_transmit = true;
    if (peer_.failed()) {
      peer_.close();
    } else if (!peer_.advance() && !peer_.failed()) {
      wait_for_socket();
    }
  }
  if (const std::optional<Error> error = queue.failures().take(seq)) throw Error(*error);
}

template <class Operation>
void ClientConnection::run_confirmed(const Capability& capability, Operation operation) {
  run(capability, [operation](OpQueue& queue) mutable {
    const Step step = operation(queue);
    if (step != Step::kBlocked) queue.ask_for_confirmation(step == Step::kDone);
    return step;
  });
}

void ClientConnection::probe(const Capability& capability) {
  run(capability, [&](OpQueue& queue) {
    queue.writer().add(RecordKind::kGet, bytes_of(GetRecord{capability.handle, 0, 0}));
    queue.expect({}, true);
    return Step::kDone;
  });
}

void ClientConnection::transfer(const Capability& capability, std::uint64_t offset,
                                const detail::Transfer& transfer, const Layout& layout) {
  const detail::Verb verb = transfer.action.verb;
  const Cursor cursor(layout, offset, transfer.action.element_bytes);
  const SegmentOffset start{capability.handle, offset};
  if (cursor.done()) return probe(capability);
  if (cursor.contiguous() && verb == detail::Verb::kGet) {
    return run(capability, GetOperation{start, transfer.result.first(cursor.left())});
  }
  if (cursor.contiguous() && verb == detail::Verb::kPut) {
    return run_confirmed(capability,
                         PutOperation{start, transfer.source.first(cursor.left()), false});
  }
  const BlocksOperation blocks{{capability.handle, transfer.action},
                               cursor,
                               transfer.source.data(),
                               transfer.result.data(),
                               false};
  has_result(verb) ? run(capability, blocks) : run_confirmed(capability, blocks);
}

std::uint64_t ClientConnection::atomic(const Capability& capability, std::uint64_t offset,
                                       const detail::AtomicCall& call) {
  std::uint64_t earlier = 0;
  run(capability, atomic_operation({capability.handle, offset}, call, &earlier));
  return earlier;
}

void ClientConnection::send(const Capability& capability, std::uint32_t opcode,
                            std::span<const std::uint64_t> words, Bytes data) {
  run_confirmed(capability, [&](OpQueue& queue) {
    const ClientMessage message{capability.handle, opcode,
                                static_cast<std::uint32_t>(words.size())};
    const std::size_t bytes = words.size_bytes() + data.size();
    std::byte* to = queue.writer().append(RecordKind::kClientMessage, bytes_of(message), bytes);
    copy_bytes(to, std::as_bytes(words));
    copy_bytes(to + words.size_bytes(), data);
    queue.note_write(bytes);
    return Step::kDone;
  });
}

}  // namespace farside
