#pragma once

#include <memory>
#include <span>

#include "transport/ucx/handles.hpp"
#include "transport/ucx/loader.hpp"

namespace farside::ucx {

/// A UCP context, and the memory that is pinned through it.
class Context {
 public:
  Context(const UcxSetup& setup, bool remote_access);

  [[nodiscard]] ucp_context_h get() const noexcept { return handle_.get(); }
  /// By the transports that UCX has chosen, whatever devices the host has.
  [[nodiscard]] bool has_rdma() const noexcept { return has_rdma_; }

  /// Leaves it to the end of the process.
  void leave() noexcept { std::ignore = handle_.release(); }

  /// As for `Transport`.
  std::unique_ptr<Registration> register_memory(std::span<std::byte> memory);
  [[nodiscard]] std::uint64_t pinning_room() const noexcept { return pinning_room_; }
  void unpin_freed_memory();

 private:
  void open(bool remote_access, bool zero_copy);
  [[nodiscard]] std::string listing() const;

  std::unique_ptr<ucp_context, Releaser<ucp_cleanup>> handle_;
  bool has_rdma_ = false;
  std::uint64_t pinning_room_;
};

}  // namespace farside::ucx
