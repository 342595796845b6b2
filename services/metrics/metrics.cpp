#include "metrics/metrics.hpp"

#include <algorithm>
#include <iterator>

namespace farside::services {

Family::Family(const std::string& name, std::string help)
    : family_{.name = name,
              .help = std::move(help),
              .type = name.ends_with("_total") ? prometheus::MetricType::Counter
                                               : prometheus::MetricType::Gauge} {}

Family& Family::add(Labels labels, double value) {
  prometheus::ClientMetric& series = family_.metric.emplace_back();
  series.label = std::move(labels);
  series.counter.value = value;
  series.gauge.value = value;
  return *this;
}

void Family::append_to(Metrics& metrics) {
  if (!family_.metric.empty()) metrics.push_back(std::move(family_));
}

void append(Metrics& metrics, Metrics more) {
  std::move(more.begin(), more.end(), std::back_inserter(metrics));
}

void keep_jobs(Metrics& metrics, const std::function<bool(const std::string&)>& shown) {
  const auto hidden = [&](const prometheus::ClientMetric& series) {
    return std::any_of(series.label.begin(), series.label.end(), [&](const auto& label) {
      return label.name == "farside_job" && !shown(label.value);
    });
  };
  for (prometheus::MetricFamily& family : metrics) std::erase_if(family.metric, hidden);
  std::erase_if(metrics, [](const auto& family) { return family.metric.empty(); });
}

Metrics describe_process(const char* role) {
  Metrics metrics;
  Family("farside_info", "Always 1.")
      .add({{"role", role}, {"version", FARSIDE_VERSION}}, 1)
      .append_to(metrics);
  return metrics;
}

}  // namespace farside::services
