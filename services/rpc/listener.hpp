#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>
#include <vector>

#include "base/fd.hpp"
#include "common/time.hpp"

namespace farside::services {

/// Accepts connections on a thread of its own, and keeps clients from taking the last file
/// descriptors, which the process needs for its files, its ranks and its own calls.
class Listener {
 public:
  /// The longest that `refuse` may keep a connection open.
  static constexpr std::chrono::milliseconds kRefusalTime{2000};

  /// Called on the listener's thread. The first two own the connection, which does not block.
  /// `limit` is the process's on open files.
  struct Handlers {
    std::function<void(int connection)> serve;
    std::function<void(int connection, int limit)> refuse;
    std::function<void(bool is_short, int limit)> shortage_changed;
  };

  /// `sockets` listen, and do not block.
  Listener(std::vector<Fd> sockets, Handlers handlers);
  /// No handler is called after this.
  ~Listener();

 private:
  void run();
  /// False if the connection has to wait for a descriptor.
  bool accept_from(int socket);

  std::vector<Fd> sockets_;
  Handlers handlers_;
  /// Closed to make room for a refusal when no other descriptor is free.
  Fd spare_;
  /// Until then, a refused connection may be open.
  TimePoint refusing_until_;
  bool short_ = false;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace farside::services
