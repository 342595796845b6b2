#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "transport/rdma.hpp"
#include "transport/wire_buffer.hpp"

// What a network transport implements. It trusts nobody and repairs nothing: session/ does both.
// One thread at a time uses a transport and all that it has made, and what it has made must be
// destroyed before it, outside its `progress`.
namespace farside {

enum class TransportKind { kTcp, kUcx };

/// Carries packets to and from somebody: whole and in order, until it closes.
class Link {
 public:
  /// The most in one packet before `trust` has been called.
  static constexpr std::size_t kMaxUntrustedBytes = 1024;

  /// Called only from inside the transport's `progress`. It may send and dial.
  class Receiver {
   public:
    /// The bytes have no alignment, and are the receiver's to change until this returns.
    virtual void on_packet(std::span<std::byte> packet) noexcept = 0;
    /// Called at most once. `malformed` says that what came was no packet.
    virtual void on_closed(std::string_view reason, bool malformed) noexcept = 0;

   protected:
    ~Receiver() = default;
  };

  /// Closes without waiting for the other end.
  virtual ~Link() = default;

  [[nodiscard]] virtual TransportKind kind() const noexcept { return TransportKind::kTcp; }

  /// Nothing is delivered without one.
  void set_receiver(Receiver* receiver) noexcept { receiver_ = receiver; }
  /// The other end has proved who it is, and may now cost more memory.
  void trust() noexcept { trusted_ = true; }

  /// Never blocks and never refuses. The packet is not empty.
  virtual void send(SharedBuffer packet) = 0;
  /// How many packets wait because the network takes no more.
  [[nodiscard]] virtual std::size_t unsent() const noexcept = 0;

  /// Whether the other end's host answers, as far as the transport can tell. Its process may not.
  [[nodiscard]] virtual bool reaches_host() const { return true; }
  /// Whether bytes have reached that host since the last call, and more are on their way.
  virtual bool is_draining() { return false; }

 protected:
  void report_closed(std::string_view reason, bool malformed) noexcept {
    if (Receiver* receiver = std::exchange(receiver_, nullptr)) {
      receiver->on_closed(reason, malformed);
    }
  }

  Receiver* receiver_ = nullptr;
  bool trusted_ = false;
};

/// One of a rank's ways to the other ranks of its job.
class Transport {
 public:
  class Listener {
   public:
    /// Somebody has made a link to this rank.
    virtual void on_accepted(std::unique_ptr<Link> link) noexcept = 0;
    /// The process has no file descriptor left. True if a link is being closed to free one.
    virtual bool on_exhausted() noexcept = 0;
    /// If not, callers are left waiting until `resume_accepting`.
    virtual bool may_accept() noexcept = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~Transport() = default;

  [[nodiscard]] virtual TransportKind kind() const noexcept = 0;
  /// Call it before the first `progress`.
  virtual void listen(Listener& listener) = 0;
  /// What the other ranks' `TransportOptions::address_of` must give for this one.
  [[nodiscard]] virtual std::string address() const = 0;
  /// Where it dials `peer`, for people. Empty if that rank does not have this transport.
  [[nodiscard]] virtual std::string route_to(int peer) const = 0;
  /// Does not block. A peer that cannot be reached is reported by `on_closed`.
  virtual std::unique_ptr<Link> dial(int peer) = 0;

  virtual void resume_accepting() {}

  /// Gives up on reaching `peer`, and closes the links to it.
  virtual void abandon(int /*peer*/) {}

  /// Sends and receives what it can without blocking. True if anything happened.
  virtual bool progress(std::uint64_t now_ns) = 0;
  /// After `progress` has found nothing: true if `event_fd` will become readable when there is
  /// more to do, false if there is more already.
  virtual bool arm() = 0;
  [[nodiscard]] virtual int event_fd() const = 0;

  /// Whether it has an RDMA device. Without one, UCX emulates the two calls below.
  [[nodiscard]] virtual bool has_rdma() const { return false; }
  /// Both are null unless `TransportOptions::remote_access` is set and the transport has that, and
  /// the second also for memory that cannot be pinned.
  virtual std::shared_ptr<Rdma> rdma(int /*peer*/) { return nullptr; }
  virtual std::unique_ptr<Registration> register_memory(std::span<std::byte> /*memory*/) {
    return nullptr;
  }
  /// How many more bytes `register_memory` may pin.
  [[nodiscard]] virtual std::uint64_t pinning_room() const { return 0; }
  /// Lets go of memory that was pinned and has been unmapped.
  virtual void unpin_freed_memory() {}
};

struct TransportOptions {
  int rank = 0;
  int job_size = 0;
  /// Whether `Rdma` may be used, in either direction.
  bool remote_access = false;
  /// Empty for a rank that does not have this transport, or whose address is not known yet.
  std::function<std::string_view(int rank)> address_of;
  /// Whether it is known. If not, it is asked for, and `progress` is called when it has come.
  std::function<bool(int rank)> look_up = [](int) { return true; };
  /// The transport cannot go on. Called on any thread, and must end the process.
  std::function<void(const std::string& reason)> on_fatal;
};

}  // namespace farside
