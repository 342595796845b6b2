#pragma once

#include "transport/wire.hpp"

namespace farside::ucx {

/// While it lives, UCX's failed assertions and its lack of memory or descriptors go to `listener`.
/// Its complaints about sockets, which an endpoint's error handler reports better, go nowhere
/// unless UCX_LOG_LEVEL is set.
class Troubles {
 public:
  explicit Troubles(WireListener& listener);
  Troubles(const Troubles&) = delete;
  Troubles& operator=(const Troubles&) = delete;
  ~Troubles();
};

}  // namespace farside::ucx
