#pragma once

#include "transport/wire.hpp"

namespace farside::ucx {

/// While it lives, UCX's failed assertions go to `listener`, and its complaints about sockets,
/// which an endpoint's error handler reports better, go nowhere.
class Troubles {
 public:
  explicit Troubles(WireListener& listener);
  Troubles(const Troubles&) = delete;
  Troubles& operator=(const Troubles&) = delete;
  ~Troubles();
};

}  // namespace farside::ucx
