#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "auth/access.hpp"
#include "base/fd.hpp"

namespace farside::services {

/// The gateway of an embedded control service. It is a process of its own, so that nothing that a
/// client does to it can reach the agent, and it ends with the agent.
class ChildGateway {
 public:
  struct Orders {
    Address listen;
    /// What the control service listens with.
    Tls tls;
    Access control;
    std::optional<std::string> token_file;
    /// For `Tokens::accept_derived`.
    std::string key_purpose;
  };

  explicit ChildGateway(Orders orders) : orders_(std::move(orders)) {}
  ChildGateway(const ChildGateway&) = delete;
  ChildGateway& operator=(const ChildGateway&) = delete;
  ~ChildGateway();

  /// Does nothing while it runs. Call it on a thread that lasts. Throws `Error`.
  void start();

  /// In the child: what its parent has passed it. From then on it dies with its parent.
  static Orders take_orders();

 private:
  void stop();

  Orders orders_;
  /// A launcher reaps all its children, so a pid could be another's by the time that it is used.
  Fd process_;
};

}  // namespace farside::services
