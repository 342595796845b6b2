#pragma once

#include <cstdint>
#include <farside/handler.hpp>
#include <farside/raw_messages.hpp>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "coll/agreement.hpp"
#include "coll/collectives.hpp"

namespace farside {

/// The typed handlers come after the raw table, in the order of their definition.
inline constexpr int kFirstTypedHandler = Dispatcher::kRawHandlers;

/// Throws for a name past the limit. `what` is whose it is, as in `a handler's`.
void check_name(const char* what, std::string_view name);

/// The indexes for `handlers`, given which ones `dispatcher` has already. Throws for bad ones.
std::vector<int> assign_indexes(const std::vector<RawHandler>& handlers, HandlerRange range,
                                const Dispatcher& dispatcher);

/// The collective calls that add handlers, and keep every rank's table the same.
class HandlerRegistry {
 public:
  /// `agreements` is null unless the job survives the loss of hosts.
  HandlerRegistry(ProgressEngine& engine, Collectives& collectives, Agreements* agreements)
      : engine_(engine), collectives_(collectives), agreements_(agreements) {}

  std::vector<int> register_handlers(std::vector<RawHandler> handlers, HandlerRange range);
  int define(std::string_view name, detail::Signature& signature, Dispatcher::Function run);
  /// Equal on ranks that have added the same handlers.
  [[nodiscard]] std::string fingerprint() const { return concat(fingerprint_); }

 private:
  /// One call's two rounds, in the world's collectives or as agreements.
  class Rounds;

  ProgressEngine& engine_;
  Collectives& collectives_;
  Agreements* agreements_;
  std::uint32_t fingerprint_ = 0;
  std::set<std::string, std::less<>> typed_names_;
};

}  // namespace farside
