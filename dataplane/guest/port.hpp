#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <string>
#include <thread>
#include <vector>

#include "base/bytes.hpp"
#include "base/fd.hpp"
#include "base/timer.hpp"
#include "guest/protocol.hpp"

namespace farside {

/// One guest's socket, which never blocks. Nothing more is read from it until its answer has left,
/// so a guest costs one request and one answer of memory, whatever it does.
class GuestSocket {
 public:
  explicit GuestSocket(Fd socket) : socket_(std::move(socket)) {}

  /// Makes the answer one of `bytes`, and returns where they go.
  std::byte* answer(std::size_t bytes, std::int32_t error = 0);
  /// Answers with `bytes`, which `file` has at `offset`. The kernel sends those without a copy.
  /// They are not borrowed beyond this call.
  void answer_from_file(Bytes bytes, const Fd& file, std::uint64_t offset);

  /// Set once it has shown a right key.
  bool known = false;

 private:
  friend class GuestPort;

  [[nodiscard]] bool sending() const noexcept { return sent_ != answer_bytes_; }
  /// Both are false if the socket is of no more use.
  bool send_more();
  bool receive_more();

  Fd socket_;
  std::vector<std::byte> request_;
  std::size_t received_ = 0;
  std::vector<std::byte> answer_;
  std::size_t answer_bytes_ = 0;
  std::size_t sent_ = 0;
  std::uint64_t last_active_ns_ = 0;
};

/// Where guests call a rank: a listener and a thread. They share no lock and no connection with the
/// job's own traffic.
class GuestPort {
 public:
  /// One more takes the place of the one that has been quiet longest, strangers first.
  static constexpr std::size_t kMaxGuests = 32;

  /// Runs on the port's thread. It answers the guest, or throws an error that is the answer.
  using Serve = std::function<void(const GuestRequest& request, Bytes data, GuestSocket& guest)>;

  /// Takes a free port of the IP address `host`.
  GuestPort(const std::string& host, Serve serve);
  ~GuestPort();

  [[nodiscard]] int number() const noexcept { return number_; }

 private:
  void run() noexcept;
  /// False once the port is to close.
  bool serve_round();
  void admit();
  bool attend(GuestSocket& guest);

  Serve serve_;
  Fd listener_;
  int number_ = 0;
  Timer stop_;
  std::list<GuestSocket> guests_;
  std::thread thread_;
};

}  // namespace farside
