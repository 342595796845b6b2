#pragma once

#include <chrono>
#include <condition_variable>
#include <farside/detail/atomic_op.hpp>
#include <farside/layout.hpp>
#include <mutex>
#include <string>

#include "exposure/client_records.hpp"
#include "protocol/peer.hpp"
#include "session/single_link.hpp"
#include "transport/tcp/link.hpp"

namespace farside {

/// A client's connection to one rank. Thread-safe: any number of requests may be in flight, the
/// rank applies them in order, and whichever thread waits receives for all.
///
/// The calls that start a request do not block. Each must be followed by `finish`, and until then
/// borrows its buffers and its layout.
class ClientConnection {
 public:
  /// How long a rank may be silent.
  static constexpr std::chrono::seconds kIoTimeout{10};

  /// Begins to connect. A failure shows in the requests.
  explicit ClientConnection(const ClientPort& port);

  /// How many requests have been started and not finished, or nothing if it is of no more use.
  [[nodiscard]] std::optional<int> load();

  /// Only asks whether the exposure is there.
  [[nodiscard]] SeqNo probe(const Capability& capability);
  /// `offset` is in bytes from the start of the rank's part.
  [[nodiscard]] SeqNo transfer(const Capability& capability, std::uint64_t offset,
                               const detail::Transfer& transfer, const Layout& layout);
  [[nodiscard]] SeqNo atomic(const Capability& capability, std::uint64_t offset,
                             const detail::AtomicCall& call, std::uint64_t& earlier);
  [[nodiscard]] SeqNo send(const Capability& capability, std::uint32_t opcode,
                           std::span<const std::uint64_t> words, Bytes data);

  struct Outcome {
    /// The rank's refusal, or `kUnreachable`.
    std::optional<Error> error;
    /// False if none of the request can have been applied.
    bool applied = true;
  };
  /// Waits until the request is complete at the rank, or has failed.
  Outcome finish(SeqNo request);

 private:
  /// For an operation that expects a response.
  template <class Operation>
  SeqNo start(const Capability& capability, Operation operation);
  /// For one that does not. Each of its records is confirmed, for `Outcome::applied`.
  template <class Operation>
  SeqNo start_confirmed(const Capability& capability, Operation operation);
  /// Sends what it can, and completes all requests if the connection has failed.
  bool advance();
  void wait_for_socket(std::unique_lock<std::mutex>& held);

  std::mutex mutex_;
  /// Whether a thread waits for the socket to be readable. The others wait for it to be writable if
  /// something is unsent, and else for `changed_`.
  bool polling_ = false;
  std::condition_variable changed_;
  /// How many threads wait for the socket, which is not closed meanwhile.
  int waiters_ = 0;
  int in_flight_ = 0;

  PeerContext context_;
  Peer peer_{Error::kNoRank, context_};
  /// All three are `peer_`'s, until that has been closed.
  int socket_;
  tcp::StreamLink* link_;
  SingleLinkConnection* connection_;
  bool was_established_ = false;
  std::optional<std::uint64_t> authorized_key_;
};

}  // namespace farside
