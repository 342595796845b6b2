#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/bytes.hpp"

// What a transport with RDMA implements too. None of it is encrypted.
namespace farside {

/// Counts the operations that have started and not finished. One that fails stays counted.
struct InFlight {
  int count = 0;
};

/// Memory that peers can reach by RDMA.
class Registration {
 public:
  virtual ~Registration() = default;
  [[nodiscard]] virtual std::string_view packed_key() const = 0;
};

/// Access through one `Rdma` to a peer's `Registration`.
class RemoteKey {
 public:
  virtual ~RemoteKey() = default;
};

/// Puts and gets to one peer that need no CPU there. They are not ordered against anything.
class Rdma {
 public:
  static constexpr std::size_t kMaxKeyBytes = 2032;

  /// `packed` comes from the peer, and has at most `kMaxKeyBytes`. Null if it is no key.
  virtual std::unique_ptr<RemoteKey> unpack_key(std::string_view packed) = 0;
  /// Finishes when the source may be reused.
  virtual void put(Bytes from, std::uint64_t address, const RemoteKey& key, InFlight& counter) = 0;
  virtual void get(std::span<std::byte> to, std::uint64_t address, const RemoteKey& key,
                   InFlight& counter) = 0;
  /// Finishes when earlier puts are visible at the peer.
  virtual void flush(InFlight& counter) = 0;

  /// For good. The links to that peer close at the same time.
  [[nodiscard]] virtual bool failed() const = 0;
  /// Afterwards nothing is borrowed, and it has failed if anything was under way. It does not wait
  /// for the peer. Not from inside `progress`.
  virtual void cancel() = 0;

 protected:
  ~Rdma() = default;
};

}  // namespace farside
