#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/address.hpp"
#include "metrics/metrics.hpp"

struct MHD_Daemon;

namespace farside::services {

/// Serves what Prometheus asks for. Each page is made when it is wanted, on a thread of the server.
class MetricsServer {
 public:
  struct Caller {
    /// The value of its `Authorization` header. Empty if it has sent none.
    std::string authorization;
    /// Its IP address.
    std::string host;
  };

  /// A source may throw `Error` to refuse the caller.
  struct Sources {
    /// For `/metrics`.
    std::function<Metrics(const Caller&)> metrics;
    /// JSON for `/targets`, if there is such a page.
    std::function<std::string(const Caller&)> targets;
  };

  /// Throws `Error` if it cannot listen.
  MetricsServer(Address address, Sources sources);
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;

  /// By number, with the port that was taken.
  [[nodiscard]] const Address& address() const { return address_; }

 private:
  Address address_;
  Sources sources_;
  /// One for each address of the host. Last, so that their threads end first.
  std::vector<std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)>> servers_;
};

}  // namespace farside::services
