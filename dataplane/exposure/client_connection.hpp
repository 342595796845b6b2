#pragma once

#include <chrono>
#include <farside/detail/atomic_op.hpp>
#include <farside/layout.hpp>
#include <string>

#include "exposure/client_records.hpp"
#include "protocol/peer.hpp"
#include "transport/tcp/connection.hpp"

namespace farside {

/// A client's connection to one rank. Its calls block, and are complete at the rank on return.
///
/// They throw the rank's `Error`, and the record that it refused has then changed nothing. With
/// `kUnreachable` the connection is of no more use, and the last call may or may not have been
/// applied.
class ClientConnection {
 public:
  /// How long a rank may be silent.
  static constexpr std::chrono::seconds kIoTimeout{10};

  ClientConnection(const std::string& host, int port);

  /// Between calls: false if it has failed, or the rank has closed it.
  [[nodiscard]] bool usable() const;
  /// How many records the rank has applied. A transfer can take several.
  [[nodiscard]] std::uint64_t served() const noexcept { return peer_.queue.good_responses(); }

  /// Only asks whether the exposure is there.
  void probe(const Capability& capability);
  /// `offset` is in bytes from the start of the rank's part.
  void transfer(const Capability& capability, std::uint64_t offset,
                const detail::Transfer& transfer, const Layout& layout);
  /// Returns the earlier value.
  std::uint64_t atomic(const Capability& capability, std::uint64_t offset,
                       const detail::AtomicCall& call);
  void send(const Capability& capability, std::uint32_t opcode,
            std::span<const std::uint64_t> words, Bytes data);

 private:
  /// Submits an operation that expects a response, and waits for it.
  template <class Operation>
  void run(const Capability& capability, Operation operation);
  /// `run` for one that does not. Each of its records is confirmed, for `served`.
  template <class Operation>
  void run_confirmed(const Capability& capability, Operation operation);
  void wait_for_socket();

  PeerContext context_;
  Peer peer_{Error::kNoRank, context_};
  /// Both are `peer_`'s, until that has failed.
  tcp::StreamConnection* connection_;
  int socket_;
  std::optional<std::uint64_t> authorized_key_;
};

}  // namespace farside
