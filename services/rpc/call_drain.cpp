#include "rpc/call_drain.hpp"

#include <string_view>
#include <utility>

namespace farside::services {
namespace {

namespace hooks = grpc::experimental;

bool is_awaited(const hooks::ServerRpcInfo& call) {
  using Type = hooks::ServerRpcInfo::Type;
  const std::string_view path = call.method() != nullptr ? call.method() : "";
  const bool has_one_answer = call.type() == Type::UNARY || call.type() == Type::CLIENT_STREAMING;
  return has_one_answer ? !path.ends_with("/Barrier") : path.ends_with("/GetAccumulate");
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
    if (!is_awaited(*call)) return nullptr;
    const std::lock_guard lock(drain_.mutex_);
    return new CallHolder(drain_.calls_);
  }

 private:
  CallDrain& drain_;
};

Interceptors::value_type CallDrain::interceptors() { return std::make_unique<Factory>(*this); }

bool CallDrain::wait(Duration limit) {
  std::unique_lock lock(mutex_);
  const bool is_first = std::exchange(calls_, nullptr) != nullptr;
  lock.unlock();
  return answered_.wait_for(is_first ? limit : Duration()) == std::future_status::ready;
}

}  // namespace farside::services
