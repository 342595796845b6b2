#pragma once

#include <string>

#include "transport/transport.hpp"
#include "transport/ucx/handles.hpp"

namespace farside::ucx {

/// The header of each active message. UCX says neither who has sent one nor in which order. Anybody
/// can write this, so the handshake says who is really there.
struct MessageHeader {
  /// A random number that the dialling end has chosen.
  std::uint64_t link;
  std::int32_t source;
  /// Counts the link's messages in this direction.
  std::uint32_t sequence;
};

/// The UCP endpoint that all links to one rank share.
class Endpoint final : public Rdma {
 public:
  /// Adds to `failures` when it fails.
  Endpoint(ucp_worker_h worker, std::string_view address, int& failures);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint() { close(); }

  /// As an eager active message. `packet` may be null.
  void send(const MessageHeader& header, SharedBuffer packet);
  /// How many of those UCX has not finished with.
  [[nodiscard]] std::size_t sending() const noexcept { return requests_->messages; }
  /// Whether something has finished since the last call, and more is under way.
  bool is_draining() noexcept {
    return std::exchange(finished_seen_, requests_->finished) != requests_->finished &&
           requests_->messages + requests_->transfers != 0;
  }

  /// Whether UCX is still trying to connect it. UCX 1.13 fails an assertion if it is closed then,
  /// or if its worker is destroyed.
  [[nodiscard]] bool connecting() const noexcept {
    return !failed_in_ucx_ && messages_ != 0 && messages_ == sending();
  }

  [[nodiscard]] bool failed() const override { return !problem_.empty(); }
  [[nodiscard]] const std::string& problem() const noexcept { return problem_; }
  void cancel() override {
    if (requests_->transfers != 0) close();
  }
  void close();
  void flush(InFlight& counter) override;
  void note_failure(ucs_status_t status);

 private:
  /// Those that UCX has yet to finish. Each holds this, since that may be after the endpoint has
  /// gone.
  struct Requests {
    std::size_t messages = 0;
    std::size_t transfers = 0;
    std::uint64_t finished = 0;
    /// The transfers' counters may be gone too.
    bool closed = false;
  };
  struct Message;
  struct Transfer;

  std::unique_ptr<RemoteKey> unpack_key(std::string_view packed) override;
  void put(Bytes from, std::uint64_t address, const RemoteKey& key, InFlight& counter) override;
  void get(std::span<std::byte> to, std::uint64_t address, const RemoteKey& key,
           InFlight& counter) override;

  /// Counts the operation, and unless the endpoint has failed calls `post(parameters)`.
  template <class Post>
  void start(InFlight& counter, Post post);

  ucp_worker_h worker_;
  int& failures_;
  ucp_ep_h endpoint_ = nullptr;
  std::shared_ptr<Requests> requests_ = std::make_shared<Requests>();
  std::uint64_t finished_seen_ = 0;
  std::string problem_;
  std::size_t messages_ = 0;
  bool failed_in_ucx_ = false;
  /// The last byte that has been put since the last flush, if the key is not null, and room for it.
  const RemoteKey* written_key_ = nullptr;
  std::uint64_t written_address_ = 0;
  std::byte read_back_{};
};

}  // namespace farside::ucx
