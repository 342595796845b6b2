#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/bytes.hpp"
#include "base/fd.hpp"
#include "base/settings.hpp"

namespace farside::tcp {

/// An ordered stream of bytes in both directions. No call blocks.
class Stream {
 public:
  virtual ~Stream() = default;

  /// Returns how many bytes it has taken. A stream that has failed takes all, and leaves the report
  /// to `read`, so that what has arrived before is not lost.
  virtual std::size_t write(Bytes from) = 0;
  /// Returns how many bytes it has read. Throws `Error` once the stream has ended or failed.
  virtual std::size_t read(std::span<std::byte> to) = 0;

  /// As for `Link`.
  [[nodiscard]] virtual bool reaches_host() const = 0;
  virtual bool is_draining() = 0;
};

class SocketStream final : public Stream {
 public:
  /// For a socket that has been accepted.
  explicit SocketStream(Fd socket);
  /// Begins to connect to an IP address. Throws only if there is no socket to be had.
  SocketStream(const std::string& host, int port);

  std::size_t write(Bytes from) override;
  std::size_t read(std::span<std::byte> to) override;
  [[nodiscard]] bool reaches_host() const override;
  bool is_draining() override;

  [[nodiscard]] const Fd& socket() const noexcept { return socket_; }

 private:
  Fd socket_;
  /// The errno of a failed connect or write.
  int problem_ = 0;
  std::uint64_t written_ = 0;
  /// How many of those the other host had at the last `is_draining`.
  std::uint64_t delivered_ = 0;
};

/// A socket that does not block, on the IP address `host` and a free one of `ports`.
Fd listen_on(const std::string& host, const PortRange& ports);

}  // namespace farside::tcp
