#include "control/local_call.hpp"

#include "control/control_metrics.hpp"

namespace farside::services {

LocalCall::LocalCall(Core& core, Handlers handlers) : core_(core), handlers_(std::move(handlers)) {
  core_.count_streams(1);
}

LocalCall::~LocalCall() {
  core_.with([this](Coordinator& coordinator) { coordinator.detach(*this); });
  core_.count_streams(-1);
}

void LocalCall::request(const v1::AttachRequest& request) {
  core_.with([&](Coordinator& coordinator) {
    if (closed_) return;
    if (!request.has_metrics_address()) return coordinator.receive(*this, request);
    v1::AttachRequest checked = request;
    check_metrics_address(checked, Address().host);
    coordinator.receive(*this, checked);
  });
}

void LocalCall::send(Response response) {
  if (!closed_) handlers_.receive(std::move(response));
}

void LocalCall::close(const absl::Status& status) {
  if (!std::exchange(closed_, true)) handlers_.closed(status);
}

}  // namespace farside::services
