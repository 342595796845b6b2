#include "common/metrics.hpp"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>

#include <thread>

#include "base/failure.hpp"

namespace farside::services {
namespace {

class Source final : public prometheus::Collectable {
 public:
  explicit Source(std::function<Metrics()> collect) : collect_(std::move(collect)) {}
  [[nodiscard]] Metrics Collect() const override { return collect_(); }

 private:
  std::function<Metrics()> collect_;
};

}  // namespace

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

MetricsServer::MetricsServer(Address address, std::function<Metrics()> collect)
    : address_(std::move(address)), source_(std::make_shared<Source>(std::move(collect))) {
  check_can_listen(address_, "metrics");
  try {
    exposer_ = std::make_unique<prometheus::Exposer>(address_.text());
  } catch (const std::exception& error) {
    fail(ErrorCode::kSystem, "cannot listen on ", address_.text(), " for metrics: ", error.what());
  }
  exposer_->RegisterCollectable(source_);
  address_.port = exposer_->GetListeningPorts().front();
}

MetricsServer::~MetricsServer() {
  exposer_->RemoveCollectable(source_);  // It waits for a scrape in progress.
  // Stopping the HTTP server takes up to 2 s, which every job's end would wait for.
  std::thread([exposer = std::move(exposer_)] {}).detach();
}

}  // namespace farside::services
