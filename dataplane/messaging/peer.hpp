#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>

#include "messaging/held_records.hpp"
#include "messaging/link.hpp"
#include "messaging/pipeline.hpp"
#include "messaging/resequencer.hpp"
#include "transport/envelope.hpp"

namespace farside {

/// A segment of a peer as the wire reaches it natively. Without a key it cannot.
struct NativeSegment {
  std::uint64_t address = 0;
  std::unique_ptr<RemoteKey> key;
};

/// All that this rank keeps about one rank on another host, from their first contact on.
struct Peer {
  Peer(int number, std::unique_ptr<Endpoint> endpoint, FramePool& pool, const FrameHeader& header)
      : rank(number), link(std::move(endpoint), pool, header), pipeline(link) {}
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() {
    // Keys must go before their endpoint, and the endpoint before what the pipeline has lent it.
    native_segments.clear();
    link.close();
  }

  int rank;
  Link link;
  Pipeline pipeline;
  Resequencer incoming;
  HeldRecords held;
  std::map<std::uint64_t, NativeSegment> native_segments;

  /// Bytes of this rank's messages that the peer has not reported handled, by lane.
  std::array<std::size_t, kLanes> credit_spent{};
  /// Bytes of its messages that have arrived since the last one that will return credit.
  std::array<std::size_t, kLanes> credit_owed{};

  /// Whether it is on the network's list of peers with work left, and its list of written ones.
  bool active = false;
  bool listed_for_flush = false;
  /// Whether the open frame holds something that must not wait for company.
  bool urgent = false;
};

}  // namespace farside
