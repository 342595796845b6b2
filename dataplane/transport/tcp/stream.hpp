#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <span>
#include <string>

#include "base/fd.hpp"

namespace farside::tcp {

/// An ordered stream of bytes in both directions. No call blocks. Each returns how many bytes it
/// has moved, which may be none, and throws `Error` once the stream has ended or failed.
class Stream {
 public:
  virtual ~Stream() = default;
  virtual std::size_t write(std::span<const iovec> parts) = 0;
  virtual std::size_t read(std::span<std::byte> to) = 0;
};

class SocketStream final : public Stream {
 public:
  explicit SocketStream(Fd socket);

  std::size_t write(std::span<const iovec> parts) override;
  std::size_t read(std::span<std::byte> to) override;

 private:
  Fd socket_;
};

/// Both take an IP address as `host`, and give a socket that does not block. The first has a free
/// port. The second may still be connecting, and reports a refusal at its first use.
Fd listen_on(const std::string& host, int backlog);
Fd connect_to(const std::string& host, int port);

}  // namespace farside::tcp
