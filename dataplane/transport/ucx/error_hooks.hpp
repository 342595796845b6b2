#pragma once

#include <utility>

#include "transport/transport.hpp"

namespace farside::ucx {

/// While it lives, UCX's assertions and its shortages of descriptors and memory go to `on_fatal`,
/// and its complaints about a lost peer, which the agents name better, are left out.
///
/// Where UCX is `shared` with MPI, that holds only for what happens inside an `OwnCall`.
class UcxErrorHooks {
 public:
  UcxErrorHooks(const TransportOptions& options, bool shared);
  UcxErrorHooks(const UcxErrorHooks&) = delete;
  UcxErrorHooks& operator=(const UcxErrorHooks&) = delete;
  ~UcxErrorHooks();
};

/// Marks this thread as being in UCX for Farside.
class OwnCall {
 public:
  OwnCall() = default;
  OwnCall(const OwnCall&) = delete;
  ~OwnCall() { active = outer_; }

  static inline thread_local bool active = false;

 private:
  bool outer_ = std::exchange(active, true);
};

}  // namespace farside::ucx
