#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/address.hpp"
#include "common/metrics.hpp"

struct mg_context;

namespace farside::services {

/// Serves what Prometheus asks for. Each page is made when it is wanted, on a thread of the server.
class MetricsServer {
 public:
  struct Sources {
    /// For `/metrics`.
    std::function<Metrics()> metrics;
    /// JSON for `/targets`, if there is such a page.
    std::function<std::string()> targets;
  };

  /// Throws `Error` if it cannot listen.
  MetricsServer(Address address, Sources sources);
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  /// No source is called after this. The port closes a little later.
  ~MetricsServer();

  /// With the port that was taken.
  [[nodiscard]] const Address& address() const { return address_; }

 private:
  struct Pages;

  Address address_;

  std::shared_ptr<Pages> pages_;
  mg_context* server_ = nullptr;
};

}  // namespace farside::services
