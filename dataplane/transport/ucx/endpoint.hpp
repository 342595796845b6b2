#pragma once

#include "transport/ucx/handles.hpp"
#include "transport/wire.hpp"

namespace farside::ucx {

class UcxEndpoint final : public Endpoint {
 public:
  /// A peer that cannot be reached is reported to the listener, like one that is lost later.
  UcxEndpoint(ucp_worker_h worker, WireListener& listener, int peer, std::string_view address);
  UcxEndpoint(const UcxEndpoint&) = delete;
  UcxEndpoint& operator=(const UcxEndpoint&) = delete;
  ~UcxEndpoint() override;

  bool try_send(Bytes head, Bytes body) override;
  void send(Bytes head, Bytes body, Pending& pending) override;
  std::unique_ptr<RemoteKey> unpack_key(std::string_view packed) override;
  void put(Bytes from, std::uint64_t address, const RemoteKey& key, Pending& pending) override;
  void get(std::span<std::byte> to, std::uint64_t address, const RemoteKey& key,
           Pending& pending) override;
  void flush(Pending& pending) override;

 private:
  /// Counts the operation in `pending`, and unless the peer is lost calls `post(parameters)`.
  template <class Post>
  void start(Pending& pending, Post post);
  void lose(ucs_status_t status);

  ucp_worker_h worker_;
  WireListener& listener_;
  int peer_;
  ucp_ep_h endpoint_ = nullptr;
  bool lost_ = false;
};

}  // namespace farside::ucx
