#include "rpc/call_drain.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace farside::services {
namespace {

namespace hooks = grpc::experimental;

bool ends_by_itself(std::string_view path) {
  constexpr std::array kOpenEnded{"/Attach", "/Barrier", "/Pulse", "/Subscribe"};
  return path.starts_with("/farside.") &&
         std::ranges::none_of(kOpenEnded, [&](const char* name) { return path.ends_with(name); });
}

/// gRPC deletes an interceptor once its call's status has been written to the socket.
class CallHolder final : public hooks::Interceptor {
 public:
  explicit CallHolder(std::shared_ptr<std::promise<void>> calls) : calls_(std::move(calls)) {}
  void Intercept(hooks::InterceptorBatchMethods* batch) override { batch->Proceed(); }

 private:
  std::shared_ptr<std::promise<void>> calls_;
};

}  // namespace

class CallDrain::Factory final : public hooks::ServerInterceptorFactoryInterface {
 public:
  explicit Factory(CallDrain& drain) : drain_(drain) {}

  hooks::Interceptor* CreateServerInterceptor(hooks::ServerRpcInfo* call) override {
    if (call->method() == nullptr || !ends_by_itself(call->method())) return nullptr;
    const std::lock_guard lock(drain_.mutex_);
    return new CallHolder(drain_.calls_);
  }

 private:
  CallDrain& drain_;
};

Interceptors::value_type CallDrain::interceptors() { return std::make_unique<Factory>(*this); }

void CallDrain::wait(Duration limit) {
  std::unique_lock lock(mutex_);
  const std::future<void> answered = std::exchange(calls_, nullptr)->get_future();
  lock.unlock();
  answered.wait_for(limit);
}

}  // namespace farside::services
