#pragma once

#include <future>
#include <memory>
#include <mutex>

#include "common/time.hpp"
#include "rpc/reflection_guard.hpp"

namespace farside::services {

/// Lets a server that stops answer the calls that it has begun. gRPC's own graceful shutdown also
/// waits for every idle client to answer a ping, which a synchronous one does only seconds later.
class CallDrain {
 public:
  /// For a server that this outlives.
  Interceptors::value_type interceptors();

  /// Whether the calls begun so far have sent their status within `limit`. Streamed reads, agents'
  /// streams and barriers do not count: they may last for ever, and can be made again. Only the
  /// first call waits.
  bool wait(Duration limit);

 private:
  class Factory;

  std::mutex mutex_;
  /// Each call holds it, and the last to let go makes its future ready.
  std::shared_ptr<std::promise<void>> calls_ = std::make_shared<std::promise<void>>();
  std::future<void> answered_ = calls_->get_future();
};

}  // namespace farside::services
