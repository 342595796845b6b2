#pragma once

#include "transport/transport.hpp"
#include "transport/ucx/handles.hpp"
#include "transport/ucx/sequencer.hpp"

namespace farside::ucx {

/// Begins each frame. UCX says neither who has sent an active message nor in which order.
struct FrameHeader {
  std::uint64_t job_key;
  std::int32_t source;
  /// Counts the frames from `source` to the receiver.
  std::uint32_t sequence;
};
static_assert(sizeof(FrameHeader) == kTransportHeaderBytes);

/// A UCP endpoint, with frames as eager active messages.
class UcxConnection final : public Connection, Rdma {
 public:
  /// `header` is that of the first frame. `slot` points to this connection for as long as it lives.
  UcxConnection(ucp_worker_h worker, std::string_view address, const FrameHeader& header,
                Receiver& receiver, UcxConnection*& slot);
  UcxConnection(const UcxConnection&) = delete;
  UcxConnection& operator=(const UcxConnection&) = delete;
  ~UcxConnection() override;

  bool try_send(std::span<std::byte> head, Bytes body) override;
  void send(std::span<std::byte> head, Bytes body, InFlight& counter) override;
  Rdma* rdma() override { return this; }

  /// For a frame of the peer's, with `head` after its `FrameHeader`.
  void receive(std::uint32_t sequence, Bytes head, Bytes body) noexcept;

 private:
  std::unique_ptr<RemoteKey> unpack_key(std::string_view packed) override;
  void put(Bytes from, std::uint64_t address, const RemoteKey& key, InFlight& counter) override;
  void get(std::span<std::byte> to, std::uint64_t address, const RemoteKey& key,
           InFlight& counter) override;
  void flush(InFlight& counter) override;

  /// Counts the operation, and unless the connection is closed calls `post(parameters)`.
  template <class Post>
  void start(InFlight& counter, Post post);
  void close(const char* reason);

  ucp_worker_h worker_;
  FrameHeader header_;
  Receiver& receiver_;
  UcxConnection*& slot_;
  Sequencer incoming_;
  ucp_ep_h endpoint_ = nullptr;
  bool closed_ = false;
};

}  // namespace farside::ucx
