#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "protocol/frame_writer.hpp"
#include "protocol/held_records.hpp"
#include "protocol/op_queue.hpp"
#include "transport/envelope.hpp"

namespace farside {

class Peer;

/// The handler for each kind of record.
class RecordRouter {
 public:
  /// `handler(source, record)` throws `Error` to refuse the record, before it has changed anything.
  /// It may return `Served::kBlocked`, and then gets the record again before the source's later
  /// ones. A kind with no handler is malformed.
  template <class Handler>
  void route(RecordKind kind, Handler handler) {
    handlers_[static_cast<std::size_t>(kind)] = [handler](Peer& source, const Record& record) {
      if constexpr (std::is_void_v<decltype(handler(source, record))>) {
        handler(source, record);
        return Served::kDone;
      } else {
        return handler(source, record);
      }
    };
  }

  Served dispatch(Peer& source, const Record& record) const {
    const auto& handler = handlers_[static_cast<std::size_t>(record.kind)];
    if (!handler) [[unlikely]]
      fail_malformed("a kind of record that this connection does not carry");
    return handler(source, record);
  }

 private:
  std::array<std::function<Served(Peer&, const Record&)>,
             static_cast<std::size_t>(RecordKind::kCount)>
      handlers_;
};

/// What the peers under one lock share.
struct PeerContext {
  RecordRouter router;
  FramePool pool;
  /// While the connection has not taken this many frames, the peer's ordered records are held. That
  /// bounds the responses and credits for a peer that does not read.
  std::size_t max_unsent_frames = 64;
  /// Called when a peer has received something or failed, and so may need `advance`.
  std::function<void(Peer&)> on_change = [](Peer& /*peer*/) {};
};

/// A segment of a peer as RDMA reaches it. Without a key it cannot.
struct RdmaSegment {
  std::uint64_t address = 0;
  std::unique_ptr<RemoteKey> key;
};

/// One end of the protocol on one connection: this process's operations on the other end, and the
/// serving of that end's records. One thread at a time may use it.
class Peer final : public Connection::Receiver {
 public:
  /// Who has ended the connection of a peer that has failed.
  enum class ClosedBy {
    kTransport,  ///< It could not be made again, or the peer has left.
    kThisEnd,    ///< This end has, for a `ProtocolError`.
    kPeer,       ///< The peer has, with a `kClose` record.
  };

  /// `rank` is `Error::kNoRank` for a gateway's connection, at both its ends.
  Peer(int number, PeerContext& context) : rank(number), writer(context.pool), context_(context) {}
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() { disconnect(); }

  /// While it is connecting or reconnecting, operations are sent and wait in the connection.
  [[nodiscard]] Connection::State state() const noexcept {
    return failed_ ? Connection::State::kClosed : writer.connection()->state();
  }
  /// Whether it has no link, and the other end has all that it was given.
  [[nodiscard]] bool is_idle() const noexcept {
    return state() == Connection::State::kIdle && !has_work();
  }
  /// For good; `failure()` says why. Its records are dropped. Once `close` has been called, its
  /// operations are complete with that error, and so are later ones.
  [[nodiscard]] bool failed() const noexcept { return failed_; }
  /// Both only once it has failed.
  [[nodiscard]] const Error& failure() const { return *failure_; }
  [[nodiscard]] ClosedBy closed_by() const noexcept { return closed_by_; }

  /// Moves its operations on, and sends the open frame if `must_transmit` is set. True if anything
  /// happened.
  bool advance();
  /// Whether `advance` has anything left to do.
  [[nodiscard]] bool has_work() const noexcept {
    return writer.open_bytes() != 0 || queue.needs_progress();
  }
  /// Tries the held records again. True if any was served.
  bool resume_held() noexcept;

  /// Fails the peer for what it has sent, and tells it why.
  void abort_connection(const std::exception& error) noexcept;
  /// After it has failed: destroys the connection and completes its operations. That may make
  /// progress on the transport, so it is not for a record's handler.
  void close();
  /// Fails and closes it, since its host is lost. `error` also replaces an earlier failure.
  void lose(const Error& error);
  [[nodiscard]] bool lost() const noexcept { return failure_ && failure_->is_recoverable(); }
  /// Drops whatever still comes from it, and tells nobody.
  void mute() noexcept { failed_ = true; }

  const int rank;
  FrameWriter writer;
  OpQueue queue{writer};
  HeldRecords held;
  /// Whether the open frame is to leave as soon as the connection takes it, and not be coalesced.
  bool must_transmit = false;

  // What the layers above keep for each peer.

  /// For `RemoteInbox`, by lane: bytes of this rank's messages that the peer has not handled; of
  /// its messages that this rank has not; and of those, the ones that no credit is planned for yet.
  std::array<std::size_t, kLanes> credit_spent{};
  std::array<std::size_t, kLanes> credit_lent{};
  std::array<std::size_t, kLanes> credit_owed{};
  /// For `RemoteMemory`.
  std::map<std::uint64_t, RdmaSegment> rdma_segments;
  bool listed_for_flush = false;
  /// For `Network`: whether it is on the lists of those names.
  bool active = false;
  bool holding = false;
  /// For `Coalescer::is_first`.
  std::uint64_t coalescer_round = 0;
  /// For `Exposures`: a client's last `kAuthorize`, and whether any of its keys has been right.
  std::uint64_t client_key = 0;
  bool authorized = false;

 private:
  void on_frame(Bytes frame) noexcept override;
  void on_closed(std::string_view reason) noexcept override;

  /// Runs `work`, which serves records, and marks what that has written for sending.
  template <class Work>
  void serve_records(const Work& work) noexcept;
  Served serve(const Record& record);
  Served serve_ordered(const Record& record);
  void send_error(RecordKind kind, const std::exception& error);
  [[nodiscard]] Error error_in(const Record& record) const;
  void fail(ClosedBy closed_by, const Error& error) noexcept;
  void disconnect() noexcept;

  PeerContext& context_;
  bool failed_ = false;
  ClosedBy closed_by_ = ClosedBy::kTransport;
  std::optional<Error> failure_;
  /// Whether a `kRejected` has been sent since the peer's last `kFlush`.
  bool rejected_ = false;
};

}  // namespace farside
