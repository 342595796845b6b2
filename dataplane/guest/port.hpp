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
#include "messaging/held_records.hpp"

namespace farside {

/// One guest's socket, which never blocks. Nothing more is read from it until its answer has left,
/// so a guest costs one request and one answer of memory, whatever it does.
class GuestSocket {
 public:
  explicit GuestSocket(Fd socket) : socket_(std::move(socket)) {}

  /// Makes the answer one of `bytes`, and returns where they go. An answer is always a copy: with
  /// `sendfile` or `MSG_ZEROCOPY`, a slow guest would get what the job wrote after `withdraw`.
  std::byte* answer(std::size_t bytes, std::int32_t error = 0);

  /// Set once it has shown a right key.
  bool known = false;
  /// Of the accumulate in a request that is blocked. It is 0 for a new request.
  std::uint64_t steps_done = 0;

 private:
  friend class GuestPort;

  [[nodiscard]] bool sending() const noexcept { return sent_ != answer_bytes_; }
  /// Both are false if the socket is of no more use.
  bool send_more();
  bool receive_more();

  Fd socket_;
  std::vector<std::byte> request_;
  std::size_t received_ = 0;
  /// The request is whole, and waits for a stripe's lock. Its answer may be partly written.
  bool blocked_ = false;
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

  /// Runs on the port's thread. It answers the guest, or throws an error that is the answer. It
  /// gets a request for which it has returned `Served::kBlocked` again a millisecond later.
  using Serve = std::function<Served(const GuestRequest& request, Bytes data, GuestSocket& guest)>;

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
