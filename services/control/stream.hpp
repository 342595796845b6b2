#pragma once

#include <absl/status/status.h>

#include <memory>

#include "auth/grant.hpp"
#include "farside/v1/bootstrap.pb.h"

namespace farside::services {

/// Shared, because most responses go to every host of a job.
using Response = std::shared_ptr<const v1::AttachResponse>;

/// A response that `fill` has written.
template <class Fill>
Response make_response(Fill fill) {
  auto response = std::make_shared<v1::AttachResponse>();
  fill(*response);
  return response;
}

/// A call in progress, as the control service's logic sees it. No method of this or of `Stream`
/// blocks or calls back into the logic.
class Call {
 public:
  virtual ~Call() = default;

  /// Ends the call, after what was sent before. Only the first one counts.
  virtual void close(const absl::Status& status) = 0;
};

/// An agent's call.
class Stream : public Call {
 public:
  virtual void send(Response response) = 0;
  /// For the audit log: its job is refused for a limit, which the job's outcome tells the agent.
  virtual void note_refusal(const std::string& /*reason*/) {}

  /// That of the agent's token.
  Grant grant;
};

}  // namespace farside::services
