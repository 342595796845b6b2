#include "bootstrap/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/failure.hpp"

namespace farside::bootstrap {
namespace {

constexpr std::size_t kMaxDescriptors = 4;

struct DescriptorSpace {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

[[noreturn]] void fail_malformed() {
  fail(ErrorCode::kInvalidArgument, "malformed message on the agent's socket");
}

template <class Field>
void write_field(std::string& out, const Field& field) {
  if constexpr (std::is_same_v<Field, std::string>) {
    write_field(out, static_cast<std::uint32_t>(field.size()));
    out += field;
  } else {
    out.append(reinterpret_cast<const char*>(&field), sizeof field);
  }
}

std::string_view take(std::string_view& in, std::size_t bytes) {
  if (in.size() < bytes) fail_malformed();
  const std::string_view taken = in.substr(0, bytes);
  in.remove_prefix(bytes);
  return taken;
}

template <class Field>
void read_field(std::string_view& in, Field& field) {
  if constexpr (std::is_same_v<Field, std::string>) {
    std::uint32_t length = 0;
    read_field(in, length);
    field = take(in, length);
  } else if constexpr (std::is_same_v<Field, bool>) {
    field = take(in, 1).front() != 0;
  } else {
    std::memcpy(&field, take(in, sizeof field).data(), sizeof field);
  }
}

template <std::size_t Number = 0>
Message blank_message(std::uint32_t number) {
  if constexpr (Number == std::variant_size_v<Message>) {
    fail_malformed();
  } else {
    if (number == Number) return Message(std::in_place_index<Number>);
    return blank_message<Number + 1>(number);
  }
}

/// Calls `action` on each field of the message, in order.
template <class Action>
void for_each_field(Message& message, Action action) {
  std::visit(
      [&](auto& body) { std::apply([&](auto&... all) { (action(all), ...); }, body.fields()); },
      message);
}

}  // namespace

std::string encode(Message message) {
  std::string bytes;
  write_field(bytes, static_cast<std::uint32_t>(message.index()));
  for_each_field(message, [&](const auto& field) { write_field(bytes, field); });
  return bytes;
}

Message decode(std::string_view bytes) {
  std::uint32_t number = 0;
  read_field(bytes, number);
  Message message = blank_message(number);
  if (auto* hello = std::get_if<Hello>(&message)) {
    std::string_view front = bytes;
    read_field(front, hello->protocol);
    read_field(front, hello->library_version);
    if (hello->protocol != kProtocolVersion) return message;
  }
  for_each_field(message, [&](auto& field) { read_field(bytes, field); });
  if (!bytes.empty()) fail_malformed();
  return message;
}

bool Channel::send(Message message, std::initializer_list<int> descriptors) const {
  return send_packet(encode(std::move(message)), descriptors);
}

bool Channel::send_packet(std::string bytes, std::initializer_list<int> descriptors) const {
  if (bytes.size() > kMaxMessageBytes || descriptors.size() > kMaxDescriptors) {
    fail(ErrorCode::kTooLarge, "a message of ", bytes.size(),
         " bytes does not fit the agent's socket; the limit is ", kMaxMessageBytes);
  }
  iovec data{bytes.data(), bytes.size()};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1};
  DescriptorSpace space;
  if (const std::size_t length = descriptors.size() * sizeof(int); length != 0) {
    header.msg_control = space.bytes.data();
    header.msg_controllen = CMSG_SPACE(length);
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(length);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.begin(), length);
  }
  if (TEMP_FAILURE_RETRY(sendmsg(fd(), &header, MSG_NOSIGNAL)) >= 0) return true;
  if (errno == EPIPE || errno == ECONNRESET) return false;
  fail_errno("write to the agent's socket");
}

std::optional<Received> Channel::receive() const {
  std::optional<Packet> packet = receive_packet();
  if (!packet) return std::nullopt;
  return Received{decode(packet->bytes), std::move(packet->descriptors)};
}

std::optional<Packet> Channel::receive_packet() const {
  std::string bytes(kMaxMessageBytes, '\0');
  iovec data{bytes.data(), bytes.size()};
  DescriptorSpace space;
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = space.bytes.data(),
                .msg_controllen = space.bytes.size()};
  ssize_t length = 0;
  // A peer that closes with unread input causes one ECONNRESET, ahead of what it had sent.
  do {
    length = recvmsg(fd(), &header, MSG_CMSG_CLOEXEC);
  } while (length < 0 && (errno == EINTR || errno == ECONNRESET));
  if (length < 0) fail_errno("read from the agent's socket");
  if (length == 0) return std::nullopt;

  std::vector<Fd> descriptors;
  const cmsghdr* rights = CMSG_FIRSTHDR(&header);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    for (std::size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(rights) + at, sizeof number);
      descriptors.emplace_back(number);
    }
  }
  if ((header.msg_flags & MSG_CTRUNC) != 0) fail_errno("receive shared memory", EMFILE);
  if ((header.msg_flags & MSG_TRUNC) != 0) fail_malformed();
  bytes.resize(static_cast<std::size_t>(length));
  return Packet{std::move(bytes), std::move(descriptors)};
}

}  // namespace farside::bootstrap
