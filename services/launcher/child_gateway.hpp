#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "auth/access.hpp"
#include "base/fd.hpp"
#include "common/time.hpp"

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
  /// Waits while it answers the calls in progress and writes its log, and kills it if it is stuck.
  ~ChildGateway();

  /// Does nothing while it runs. Call it on a thread that lasts. Throws `Error`.
  void start();

  /// Does not wait.
  void ask_to_stop() const;

  /// In the child: what its parent has passed it. From then on it dies with its parent.
  static Orders take_orders();

 private:
  [[nodiscard]] bool ends_within(Duration limit) const;
  void reap();

  Orders orders_;
  /// A launcher reaps all its children, so a pid could be another's by the time that it is used.
  Fd process_;
};

}  // namespace farside::services
