#pragma once

#include <condition_variable>
#include <farside/detail/function_ref.hpp>
#include <mutex>
#include <string>
#include <vector>

#include "exposure/client_connection.hpp"

namespace farside::services {

/// The few connections to one rank that all calls share. Thread-safe. A call has one only while it
/// waits for the rank, so a client that stalls holds none.
class RankConnectionPool {
 public:
  RankConnectionPool(std::string host, int port) : host_(std::move(host)), port_(port) {}

  /// Throws `Error` if there is no line to be had, or what `action` throws.
  void use(detail::FunctionRef<void(ClientConnection&)> action);

 private:
  std::string host_;
  int port_;
  std::mutex mutex_;
  std::condition_variable returned_;
  int in_use_ = 0;
  std::vector<std::unique_ptr<ClientConnection>> idle_;
};

}  // namespace farside::services
