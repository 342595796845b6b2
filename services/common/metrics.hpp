#pragma once

#include <prometheus/metric_family.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/address.hpp"

namespace prometheus {
class Collectable;
class Exposer;
}  // namespace prometheus

namespace farside::services {

using Metrics = std::vector<prometheus::MetricFamily>;
using Labels = std::vector<prometheus::ClientMetric::Label>;

/// The series of one metric, at the moment of a scrape.
class Family {
 public:
  /// A name that ends in `_total` makes a counter, and any other a gauge.
  Family(const std::string& name, std::string help);

  Family& add(Labels labels, double value);
  void append_to(Metrics& metrics);

 private:
  prometheus::MetricFamily family_;
};

/// Serves `/metrics`. The numbers are read when they are asked for, on a thread of the server.
class MetricsServer {
 public:
  /// Throws `Error` if it cannot listen.
  MetricsServer(Address address, std::function<Metrics()> collect);
  /// `collect` is not called after this. The port closes a little later.
  ~MetricsServer();

  /// With the port that was taken.
  [[nodiscard]] const Address& address() const { return address_; }

 private:
  Address address_;
  std::shared_ptr<prometheus::Collectable> source_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace farside::services
