#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

// The seam between Farside and a network library. One thread at a time uses a wire and all that
// it has made, and what it has made must be destroyed before it.
namespace farside {

/// The most bytes in a frame's head and in its body.
inline constexpr std::size_t kMaxFrameHead = 512;
inline constexpr std::size_t kMaxFrameBody = 128 * 1024;

/// Counts operations that the wire has started and not finished. One that fails stays counted.
struct Pending {
  int count = 0;
};

/// Memory that peers can reach natively.
class Registration {
 public:
  virtual ~Registration() = default;
  [[nodiscard]] virtual std::string_view packed_key() const = 0;
};

/// Access through one endpoint to a peer's `Registration`.
class RemoteKey {
 public:
  virtual ~RemoteKey() = default;
};

/// A connection to one peer. Buffers are borrowed until `pending` drops back. Once the peer is
/// lost, operations never finish.
class Endpoint {
 public:
  /// Closes at once, without a word to the peer.
  virtual ~Endpoint() = default;

  /// Sends a frame if that can be finished now, so that nothing is borrowed.
  virtual bool try_send(Bytes head, Bytes body) = 0;
  /// Frames arrive whole, but not necessarily in order.
  virtual void send(Bytes head, Bytes body, Pending& pending) = 0;

  virtual std::unique_ptr<RemoteKey> unpack_key(std::string_view packed) = 0;
  /// Finishes when the source may be reused. Not ordered against anything.
  virtual void put(Bytes from, std::uint64_t address, const RemoteKey& key, Pending& pending) = 0;
  virtual void get(std::span<std::byte> to, std::uint64_t address, const RemoteKey& key,
                   Pending& pending) = 0;
  /// Finishes when earlier puts are visible at the peer.
  virtual void flush(Pending& pending) = 0;
};

/// Called from inside the wire's own calls. It may send, and must not call `Wire::progress`.
class WireListener {
 public:
  /// The bytes have no alignment, and are valid until this returns.
  virtual void on_frame(Bytes head, Bytes body) noexcept = 0;
  virtual void on_lost(int peer, const char* reason) noexcept = 0;
  /// The wire cannot go on, on any thread. This must end the process.
  virtual void on_broken(const char* reason) noexcept = 0;

 protected:
  ~WireListener() = default;
};

class Wire {
 public:
  virtual ~Wire() = default;

  /// What a peer passes to `connect`.
  [[nodiscard]] virtual std::string address() const = 0;
  /// Whether the hardware does put and get without the target's CPU.
  [[nodiscard]] virtual bool has_rdma() const = 0;

  virtual std::unique_ptr<Endpoint> connect(int peer, std::string_view address) = 0;
  virtual std::unique_ptr<Registration> register_memory(std::span<std::byte> memory) = 0;

  /// True if anything happened.
  virtual bool progress() = 0;
  /// After `progress` has found nothing: true if `event_fd` will become readable when there is
  /// more to do, false if there is more already.
  virtual bool arm() = 0;
  [[nodiscard]] virtual int event_fd() const = 0;
};

/// The devices that the user has named, or else the active RDMA ports and the interface that has
/// `local_address`.
std::string choose_devices(const std::string& local_address);

/// `local_address` is this host's IP address on the route to the control service.
using OpenWire =
    std::function<std::unique_ptr<Wire>(WireListener& listener, const std::string& local_address)>;

/// Loads the UCX module and opens a wire on those devices.
std::unique_ptr<Wire> open_ucx_wire(WireListener& listener, const std::string& local_address);

/// The one function that the module exports.
extern "C" [[gnu::visibility("default")]] Wire* farside_make_wire(WireListener& listener);

}  // namespace farside
