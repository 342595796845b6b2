#pragma once

#include <functional>

#include "control/core.hpp"

namespace farside::services {

/// The call of an agent in the service's own process. It needs neither gRPC nor a handshake, which
/// a job on one host would otherwise wait for.
class LocalCall final : Stream {
 public:
  /// Called on any thread, with the service's lock held.
  struct Handlers {
    std::function<void(Response)> receive;
    std::function<void(const absl::Status&)> closed;
  };

  LocalCall(Core& core, Handlers handlers);
  LocalCall(const LocalCall&) = delete;
  LocalCall& operator=(const LocalCall&) = delete;
  ~LocalCall() override;

  void request(const v1::AttachRequest& request);

 private:
  void send(Response response) override;
  void close(const absl::Status& status) override;

  Core& core_;
  Handlers handlers_;
  bool closed_ = false;
};

}  // namespace farside::services
