#pragma once

#include <sys/socket.h>

#include <string_view>

#include "base/fd.hpp"

// An agent listens on an abstract unix socket, which leaves no file behind. Anyone can bind or
// connect to one, so both ends check the other's user.
namespace farside::bootstrap {

/// Empty if the name is taken.
Fd listen_as_agent(std::string_view name);

/// Empty if nothing listens there. Throws `Error` if another user does.
Fd connect_to_agent(std::string_view name);

/// The process at the other end of a connection, as it was when it connected or listened.
ucred peer_of(int socket);

}  // namespace farside::bootstrap
