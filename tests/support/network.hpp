#pragma once

#include <string>

#include "base/fd.hpp"

namespace farside::test {

/// A loopback port that a server can take and that the system gives to nobody else meanwhile: it
/// is bound with SO_REUSEADDR, and nothing listens.
class FreePort {
 public:
  FreePort();

  /// `127.0.0.1:PORT`.
  [[nodiscard]] std::string address() const;

  [[nodiscard]] int number() const { return port_; }

  /// A connection to the server on this port. Empty if there is none.
  [[nodiscard]] Fd call() const;

  /// Listens on it, so that it is in use.
  void occupy() const;

  /// The body that `GET path` returns from the server on this port, or "" if there is none.
  [[nodiscard]] std::string http_get(const std::string& path = "/metrics",
                                     const std::string& token = "") const;

 private:
  Fd socket_;
  int port_ = 0;
};

}  // namespace farside::test
