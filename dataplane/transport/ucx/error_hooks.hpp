#pragma once

#include "transport/transport.hpp"

namespace farside::ucx {

/// While it lives, UCX's failed assertions and its lack of memory or descriptors go to `on_fatal`.
/// Its complaints about sockets, which an endpoint's error handler reports better, go nowhere
/// unless UCX_LOG_LEVEL is set.
class UcxErrorHooks {
 public:
  explicit UcxErrorHooks(const TransportOptions& options);
  UcxErrorHooks(const UcxErrorHooks&) = delete;
  UcxErrorHooks& operator=(const UcxErrorHooks&) = delete;
  ~UcxErrorHooks();
};

}  // namespace farside::ucx
