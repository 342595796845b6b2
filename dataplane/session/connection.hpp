#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/bytes.hpp"
#include "transport/rdma.hpp"

namespace farside {

inline constexpr std::size_t kMaxFrameBytes = 128 * 1024;

/// Carries frames to and from one peer that has proved who it is: whole, once each, and in order.
class Connection {
 public:
  enum class State : std::uint8_t {
    /// There has been no link yet. Frames wait.
    kConnecting,
    /// It has a link.
    kUp,
    /// Its link has broken, or frames stay unacknowledged on it, and another is being dialled.
    kReconnecting,
    /// For good. The `Receiver` has had `on_closed`.
    kClosed,
    /// Its link has been closed to make room for another, and it has no frame left to send.
    kIdle,
  };

  /// Called only from inside progress on the transport. It may send, and must not make progress or
  /// destroy the connection.
  class Receiver {
   public:
    /// The bytes have no alignment, and are valid until this returns.
    virtual void on_frame(Bytes frame) noexcept = 0;
    /// Nothing more is sent or received. Called at most once.
    virtual void on_closed(std::string_view reason) noexcept = 0;

   protected:
    ~Receiver() = default;
  };

  /// Closes without waiting for the peer.
  virtual ~Connection() = default;

  [[nodiscard]] virtual State state() const noexcept = 0;

  /// Sends a copy of `own` and then `borrowed` as one frame. Other threads may write to `borrowed`
  /// meanwhile. It never refuses: callers bound what they send by `unsent_frames`.
  virtual void send(Bytes own, Bytes borrowed) = 0;
  /// How many frames the network has not taken yet.
  [[nodiscard]] virtual std::size_t unsent_frames() const noexcept = 0;

  /// Null where there is none. It lasts as long as the connection, which closes if it fails.
  virtual Rdma* rdma() { return nullptr; }
};

}  // namespace farside
