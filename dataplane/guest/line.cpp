#include "guest/line.hpp"

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/uio.h>
#include <unistd.h>

#include <system_error>

#include "guest/sockets.hpp"
#include "rma/block_format.hpp"

namespace farside {
namespace {

std::string socket_trouble() {
  return errno == EAGAIN || errno == EINPROGRESS
             ? concat("it has not answered for ", GuestLine::kPatience.count(), " s")
             : std::generic_category().message(errno);
}

iovec part_of(Bytes bytes) { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

void skip_bytes(std::span<iovec> parts, std::size_t bytes) {
  for (iovec& part : parts) {
    const std::size_t taken = std::min(bytes, part.iov_len);
    part = {static_cast<std::byte*>(part.iov_base) + taken, part.iov_len - taken};
    bytes -= taken;
  }
}

}  // namespace

GuestLine::GuestLine(const std::string& host, int port) {
  const SocketAddress address = socket_address(host, port);
  socket_ = Fd(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket_) fail_errno("open a socket");
  set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
  // A reset overtakes what is unsent, and so tells the rank to drop a request that was given up.
  set_option(socket_, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
  for (const int direction : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    set_option(socket_, SOL_SOCKET, direction, timeval{.tv_sec = kPatience.count()});
  }
  if (connect(socket_.get(), address->ai_addr, address->ai_addrlen) != 0) lose(socket_trouble());
}

bool GuestLine::usable() const {
  pollfd line{socket_.get(), POLLIN};
  return socket_ && poll(&line, 1, 0) == 0;
}

void GuestLine::lose(const std::string& why) {
  socket_ = Fd();
  fail(ErrorCode::kUnreachable, why);
}

void GuestLine::ask(const GuestPass& pass, GuestVerb verb, const std::array<Bytes, 3>& data,
                    std::span<std::byte> answer) {
  const GuestRequest request{kGuestMagic, verb, pass,
                             data[0].size() + data[1].size() + data[2].size()};
  std::array out{part_of(bytes_of(request)), part_of(data[0]), part_of(data[1]), part_of(data[2])};
  for (std::size_t left = sizeof request + request.data_bytes; left != 0;) {
    const msghdr message{.msg_iov = out.data(), .msg_iovlen = out.size()};
    const ssize_t count = TEMP_FAILURE_RETRY(sendmsg(socket_.get(), &message, MSG_NOSIGNAL));
    if (count < 0) lose(socket_trouble());
    skip_bytes(out, count);
    left -= count;
  }

  // One call takes all that can come: the header, the answer, and a refusal that is longer.
  GuestAnswer header{};
  std::array<std::byte, 4096> surplus;
  std::array in{iovec{&header, sizeof header}, part_of(answer), part_of(surplus)};
  for (std::size_t here = 0; here < sizeof header + header.data_bytes;) {
    const ssize_t count = TEMP_FAILURE_RETRY(readv(socket_.get(), in.data(), in.size()));
    if (count <= 0) lose(count == 0 ? "it has closed the connection" : socket_trouble());
    skip_bytes(in, count);
    here += count;
  }
  if (header.error == 0) {
    if (header.data_bytes != answer.size()) lose("its answer has the wrong size");
    ++served_;
    return;
  }
  const std::size_t front = std::min<std::size_t>(header.data_bytes, answer.size());
  std::string text(reinterpret_cast<const char*>(answer.data()), front);
  text.append(reinterpret_cast<const char*>(surplus.data()), header.data_bytes - front);
  fail(static_cast<ErrorCode>(header.error), text);
}

void GuestLine::probe(const GuestPass& pass) { ask(pass, GuestVerb::kProbe, {}, {}); }

void GuestLine::transfer(const GuestPass& pass, std::uint64_t offset,
                         const detail::Transfer& transfer, const Layout& layout) {
  const detail::Action& action = transfer.action;
  const std::uint64_t unit = untorn_unit(action.element_bytes);
  Cursor cursor(layout, offset, action.element_bytes);
  if (cursor.contiguous() && cursor.left() + sizeof(WireBlock) <= kGuestRecordBytes) {
    // The rows go between the socket and the caller's buffers with no copy here.
    const auto bytes = static_cast<std::uint32_t>(cursor.left());
    return ask(pass, GuestVerb::kBlocks,
               {bytes_of(action), bytes_of(WireBlock{offset, 0, bytes, 1}),
                transfer.source.first(reads_source(action.verb) ? bytes : 0)},
               transfer.result.first(has_result(action.verb) ? bytes : 0));
  }
  // The answer takes the record's place once that has left.
  const auto buffer =
      std::make_unique_for_overwrite<std::byte[]>(record_bound(cursor, unit, kGuestRecordBytes));
  while (!cursor.done()) {
    Cursor start = cursor;
    std::byte* end = buffer.get();
    const std::uint64_t moved =
        pack_record(cursor, action, kGuestRecordBytes, transfer.source.data(), end, unit);
    ask(pass, GuestVerb::kBlocks, {bytes_of(action), Bytes(buffer.get(), end)},
        {buffer.get(), has_result(action.verb) ? moved : 0});
    if (has_result(action.verb)) {
      unpack_answer(start, unit, kGuestRecordBytes, buffer.get(), transfer.result.data());
    }
  }
}

std::uint64_t GuestLine::atomic(const GuestPass& pass, std::uint64_t offset,
                                const detail::AtomicCall& call) {
  const GuestAtomic atomic{offset, call.operand, call.expected, static_cast<std::uint32_t>(call.op),
                           call.width};
  std::uint64_t earlier = 0;
  ask(pass, GuestVerb::kAtomic, {bytes_of(atomic)}, std::as_writable_bytes(std::span(&earlier, 1)));
  return earlier;
}

void GuestLine::send(const GuestPass& pass, std::uint32_t opcode,
                     std::span<const std::uint64_t> words, Bytes data) {
  const GuestMessage message{opcode, static_cast<std::uint32_t>(words.size())};
  ask(pass, GuestVerb::kMessage, {bytes_of(message), std::as_bytes(words), data}, {});
}

}  // namespace farside
