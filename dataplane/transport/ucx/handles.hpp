#pragma once

#include <ucp/api/ucp.h>

#include <memory>

#include "base/failure.hpp"

namespace farside::ucx {

/// The one active-message id that carries Farside's packets.
inline constexpr unsigned kMessageId = 0;

template <auto Release>
struct Releaser {
  template <class T>
  void operator()(T* handle) const noexcept {
    Release(handle);
  }
};

using Config = std::unique_ptr<ucp_config_t, Releaser<ucp_config_release>>;
using Worker = std::unique_ptr<ucp_worker, Releaser<ucp_worker_destroy>>;
using Key = std::unique_ptr<ucp_rkey, Releaser<ucp_rkey_destroy>>;

inline void check(ucs_status_t status, const char* action) {
  if (status != UCS_OK) {
    fail(ErrorCode::kSystem, "UCX cannot ", action, ": ", ucs_status_string(status));
  }
}

}  // namespace farside::ucx
