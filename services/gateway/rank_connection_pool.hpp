#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "exposure/client_connection.hpp"

namespace farside::services {

/// The few connections to one rank that all calls share. Thread-safe. No call has one to itself, so
/// a client that stalls holds up no other.
class RankConnectionPool {
 public:
  explicit RankConnectionPool(ClientPort port) : port_(std::move(port)) {}

  /// An idle one, or a new one, or else the least busy. Throws `Error` if there is no socket.
  std::shared_ptr<ClientConnection> pick();

 private:
  const ClientPort port_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<ClientConnection>> connections_;
};

}  // namespace farside::services
