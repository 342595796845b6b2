#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <list>
#include <string_view>
#include <thread>
#include <vector>

#include "base/fd.hpp"
#include "common/time.hpp"

namespace farside::services {

/// Accepts connections on a thread of its own, and holds each until its greeting has come: all of
/// its first TLS record, or else any bytes. It keeps clients from taking the last file
/// descriptors, which the process needs for its files, its ranks and its own calls.
class Listener {
 public:
  /// The longest that `serve` may keep a connection open that comes with a limit.
  static constexpr std::chrono::milliseconds kRefusalTime{2000};

  /// Called on the listener's thread. `limit` is the process's on open files while it is short of
  /// them, and else 0.
  struct Handlers {
    /// The connection does not block, and its greeting is still to be read from it.
    std::function<void(Fd connection, std::string_view greeting, int limit)> serve;
    std::function<void(int limit)> shortage_changed;
    /// A connection has been closed before its greeting, to make room.
    std::function<void()> dropped;
    /// If set, it is called about once a second.
    std::function<void()> tick = nullptr;
  };

  static bool is_tls(std::string_view greeting) { return greeting.starts_with('\x16'); }

  /// `sockets` listen, and do not block.
  Listener(std::vector<Fd> sockets, Handlers handlers);
  /// No handler is called after this.
  ~Listener();

 private:
  void run();
  /// False if the connection has to wait for a descriptor.
  bool accept_from(int socket);

  struct Caller {
    Fd socket;
    int limit;
    /// The size of its greeting, once that is known.
    int awaited_bytes = 1;
  };
  /// False if its greeting is still to come.
  bool hear(Caller& caller) const;

  std::vector<Fd> sockets_;
  Handlers handlers_;
  /// Oldest first.
  std::list<Caller> callers_;
  /// Closed to make room for a refusal when no other descriptor is free.
  Fd spare_;
  /// Until then, a refused connection may be open.
  TimePoint refusing_until_;
  bool short_ = false;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace farside::services
