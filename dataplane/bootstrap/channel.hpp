#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "bootstrap/messages.hpp"

namespace farside::bootstrap {

inline constexpr std::size_t kMaxMessageBytes = 64 * 1024;

std::string encode(Message message);

/// Throws `Error` for bytes that `encode` did not make. A `Hello` of another protocol version comes
/// back with only its first two fields.
Message decode(std::string_view bytes);

struct Packet {
  std::string bytes;
  std::vector<Fd> descriptors;
};

struct Received {
  Message message;
  std::vector<Fd> descriptors;
};

/// One end of the SOCK_SEQPACKET connection between a rank and its agent. Any number of threads may
/// send while one receives.
class Channel {
 public:
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}

  /// False if the other end has gone.
  bool send(Message message, std::initializer_list<int> descriptors = {}) const;

  /// Waits for a message. Empty once the other end has gone.
  [[nodiscard]] std::optional<Received> receive() const;

  /// The same for bytes that are no `Message`. They must not be empty.
  bool send_packet(std::string bytes, std::initializer_list<int> descriptors = {}) const;
  [[nodiscard]] std::optional<Packet> receive_packet() const;

  [[nodiscard]] int fd() const { return socket_.get(); }

 private:
  Fd socket_;
};

}  // namespace farside::bootstrap
