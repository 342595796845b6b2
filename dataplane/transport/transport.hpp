#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

// What a network transport implements. One thread at a time uses a transport and all that it has
// made, and what it has made must be destroyed before it.
namespace farside {

/// A frame is a head and a body, which need not be next to each other in memory.
inline constexpr std::size_t kMaxFrameHead = 512;
inline constexpr std::size_t kMaxFrameBody = 128 * 1024;
/// A sender leaves this much at the start of each head for the transport's own header. The receiver
/// gets the head without it.
inline constexpr std::size_t kTransportHeaderBytes = 16;

/// Counts the operations that a connection has started and not finished. One that fails stays
/// counted: the `Receiver` gets `on_closed`, and destroying the connection ends the borrowing.
struct InFlight {
  int count = 0;
};

/// Memory that peers can reach by RDMA.
class Registration {
 public:
  virtual ~Registration() = default;
  [[nodiscard]] virtual std::string_view packed_key() const = 0;
};

/// Access through one connection to a peer's `Registration`.
class RemoteKey {
 public:
  virtual ~RemoteKey() = default;
};

/// Puts and gets that need no CPU at the target. They are not ordered against anything.
class Rdma {
 public:
  static constexpr std::size_t kMaxKeyBytes = 2032;

  /// `packed` comes from the peer, and has at most `kMaxKeyBytes`. Null if it is no key.
  virtual std::unique_ptr<RemoteKey> unpack_key(std::string_view packed) = 0;
  /// Finishes when the source may be reused.
  virtual void put(Bytes from, std::uint64_t address, const RemoteKey& key, InFlight& counter) = 0;
  virtual void get(std::span<std::byte> to, std::uint64_t address, const RemoteKey& key,
                   InFlight& counter) = 0;
  /// Finishes when earlier puts are visible at the peer.
  virtual void flush(InFlight& counter) = 0;

 protected:
  ~Rdma() = default;
};

/// Carries frames to and from one peer: whole, once each, and in the order sent.
class Connection {
 public:
  /// Called from inside the transport's own calls, `connect` too. It may send, and must not make
  /// progress or destroy the connection.
  class Receiver {
   public:
    /// The bytes have no alignment, and are valid until this returns.
    virtual void on_frame(Bytes head, Bytes body) noexcept = 0;
    /// For a frame whose head has come before its body: where the transport may put the body, or
    /// null to leave that to it. `on_frame` follows either way.
    virtual std::byte* place_body(Bytes /*head*/, std::size_t /*body_bytes*/) noexcept {
      return nullptr;
    }
    /// Nothing more is sent or received. Called at most once.
    virtual void on_closed(std::string_view reason) noexcept = 0;

   protected:
    ~Receiver() = default;
  };

  /// Closes without waiting for the peer. Afterwards nothing is borrowed.
  virtual ~Connection() = default;

  /// Sends a frame if that borrows nothing beyond this call. Otherwise false, with nothing sent.
  virtual bool try_send(std::span<std::byte> head, Bytes body) = 0;
  /// Borrows the frame until `counter` drops back.
  virtual void send(std::span<std::byte> head, Bytes body, InFlight& counter) = 0;

  /// Null where the transport has none.
  virtual Rdma* rdma() { return nullptr; }
};

/// A rank's way to the other ranks of its job.
class Transport {
 public:
  class Listener {
   public:
    /// Rank `peer`, to which there is no connection, has sent a frame. The frame is dropped unless
    /// this calls `connect`.
    virtual void on_incoming(int peer) noexcept = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~Transport() = default;

  /// Call it before the first `progress`.
  virtual void listen(Listener& listener) = 0;
  /// What the other ranks' `TransportOptions::address_of` must give for this one.
  [[nodiscard]] virtual std::string address() const = 0;
  /// Does not block. A peer that cannot be reached is reported by `on_closed`.
  virtual std::unique_ptr<Connection> connect(int peer, Connection::Receiver& receiver) = 0;

  /// Sends and receives what it can without blocking. True if anything happened.
  virtual bool progress() = 0;
  /// After `progress` has found nothing: true if `event_fd` will become readable when there is
  /// more to do, false if there is more already.
  virtual bool arm() = 0;
  [[nodiscard]] virtual int event_fd() const = 0;

  /// Whether `Connection::rdma` is done by hardware, and not emulated.
  [[nodiscard]] virtual bool has_rdma() const { return false; }
  virtual std::unique_ptr<Registration> register_memory(std::span<std::byte> /*memory*/) {
    return nullptr;
  }
};

struct TransportOptions {
  int rank = 0;
  int job_size = 0;
  /// A random number that only this attempt of this job knows. Frames without it are dropped.
  std::uint64_t job_key = 0;
  /// This host's IP address on the route to the control service.
  std::string local_address;
  std::function<std::string_view(int rank)> address_of;
  /// The transport cannot go on. Called on any thread, and must end the process.
  std::function<void(const char* reason)> on_fatal;
};

using OpenTransport = std::function<std::unique_ptr<Transport>(const TransportOptions& options)>;

}  // namespace farside
