#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "common/address.hpp"
#include "common/time.hpp"

namespace farside::services {

/// Bounds the connections that gRPC holds and that have shown no token yet, which gRPC itself would
/// take without end. Thread-safe.
class Probation {
 public:
  /// Each connection gets at least `least_time` to show one.
  Probation(std::size_t places, Duration least_time) : places_(places), least_time_(least_time) {}

  /// For a connection that is about to be given to gRPC. If all places are taken it ends the oldest
  /// connection, for which it may wait, and is then true.
  bool add(int connection);
  /// The connection from `peer` has shown a token.
  void release(const Address& peer);
  /// It has made a call, and so has completed its handshake.
  void note_call(const Address& peer);
  /// Forgets the connections that have closed without a call, and returns their callers.
  std::vector<Address> take_closed();

 private:
  struct Entry {
    int socket;
    /// gRPC may have closed the socket, and its number may be another's.
    std::uint64_t cookie;
    Address peer;
    TimePoint since;
    bool has_called = false;
  };

  const std::size_t places_;
  const Duration least_time_;
  std::mutex mutex_;
  /// Oldest first.
  std::list<Entry> entries_;
};

/// As gRPC has it, an IPv4 address without IPv6's prefix.
Address far_end_of(int socket);

/// Reads what `ServerContext::peer` gives, such as `ipv6:%5B::1%5D:7400`.
Address address_of_peer(const std::string& peer);

}  // namespace farside::services
