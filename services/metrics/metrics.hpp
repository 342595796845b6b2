#pragma once

#include <prometheus/metric_family.h>

#include <functional>
#include <string>
#include <vector>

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

void append(Metrics& metrics, Metrics more);

/// Drops each series that has the label `farside_job`, unless its job is `shown`.
void keep_jobs(Metrics& metrics, const std::function<bool(const std::string&)>& shown);

/// `farside_info`, by which a query tells what kind of process it looks at.
Metrics describe_process(const char* role);

}  // namespace farside::services
