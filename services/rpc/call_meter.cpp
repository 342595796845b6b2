#include "rpc/call_meter.hpp"

#include <absl/status/status.h>
#include <google/protobuf/descriptor.h>
#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "common/time.hpp"

namespace farside::services {
namespace {

namespace hooks = grpc::experimental;

/// The series of one method.
struct MethodMeter {
  prometheus::Labels labels;
  prometheus::Family<prometheus::Counter>& calls;
  prometheus::Counter& good_calls;
  prometheus::Histogram& seconds;
};

class CallTimer final : public hooks::Interceptor {
 public:
  explicit CallTimer(const MethodMeter& meter) : meter_(meter) {}
  ~CallTimer() override { note(grpc::StatusCode::CANCELLED); }

  void Intercept(hooks::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(hooks::InterceptionHookPoints::PRE_SEND_STATUS)) {
      note(batch->GetSendStatus().error_code());
    }
    batch->Proceed();
  }

 private:
  void note(grpc::StatusCode code) {
    if (std::exchange(noted_, true)) return;
    meter_.seconds.Observe(std::chrono::duration<double>(Clock::now() - began_).count());
    if (code == grpc::StatusCode::OK) return meter_.good_calls.Increment();
    prometheus::Labels labels = meter_.labels;
    labels["code"] = absl::StatusCodeToString(static_cast<absl::StatusCode>(code));
    meter_.calls.Add(labels).Increment();
  }

  const MethodMeter& meter_;
  TimePoint began_ = Clock::now();
  bool noted_ = false;
};

class CallTimerFactory final : public hooks::ServerInterceptorFactoryInterface {
 public:
  explicit CallTimerFactory(prometheus::Registry& registry)
      : calls_(prometheus::BuildCounter()
                   .Name("farside_grpc_calls_total")
                   .Help("gRPC calls that have ended.")
                   .Register(registry)),
        seconds_(prometheus::BuildHistogram()
                     .Name("farside_grpc_call_seconds")
                     .Help("How long gRPC calls took, streams included.")
                     .Register(registry)) {}

  hooks::Interceptor* CreateServerInterceptor(hooks::ServerRpcInfo* call) override {
    const MethodMeter* meter = call->method() == nullptr ? nullptr : find(call->method());
    return meter == nullptr ? nullptr : new CallTimer(*meter);  // gRPC deletes it.
  }

 private:
  /// A client can call any name, and only those that exist may become labels.
  const MethodMeter* find(std::string_view path) {
    if (!path.starts_with("/farside.")) return nullptr;
    const std::lock_guard lock(mutex_);
    if (const auto known = meters_.find(path); known != meters_.end()) return &known->second;
    std::string name(path.substr(1));
    std::replace(name.begin(), name.end(), '/', '.');
    const auto* method = google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(name);
    if (method == nullptr || path != '/' + method->service()->full_name() + '/' + method->name()) {
      return nullptr;
    }
    const prometheus::Labels labels{{"grpc_service", method->service()->name()},
                                    {"method", method->name()}};
    prometheus::Labels good = labels;
    good["code"] = "OK";
    const prometheus::Histogram::BucketBoundaries buckets{1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03,
                                                          0.1,  0.3,  1,    3,    10};
    const MethodMeter meter{labels, calls_, calls_.Add(good), seconds_.Add(labels, buckets)};
    return &meters_.emplace(path, meter).first->second;
  }

  prometheus::Family<prometheus::Counter>& calls_;
  prometheus::Family<prometheus::Histogram>& seconds_;
  std::mutex mutex_;
  std::map<std::string, MethodMeter, std::less<>> meters_;
};

}  // namespace

CallMeter::CallMeter() : registry_(std::make_unique<prometheus::Registry>()) {}
CallMeter::~CallMeter() = default;

std::unique_ptr<hooks::ServerInterceptorFactoryInterface> CallMeter::interceptors() {
  return std::make_unique<CallTimerFactory>(*registry_);
}

Metrics CallMeter::metrics() const { return registry_->Collect(); }

}  // namespace farside::services
