#pragma once

#include <cstdint>
#include <farside/handler.hpp>
#include <farside/raw_messages.hpp>
#include <set>
#include <string>
#include <string_view>
#include <vector>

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
  HandlerRegistry(ProgressEngine& engine, Collectives& collectives)
      : engine_(engine), collectives_(collectives) {}

  std::vector<int> register_handlers(std::vector<RawHandler> handlers, HandlerRange range);
  int define(std::string_view name, detail::Signature& signature, Dispatcher::Function run);

 private:
  ProgressEngine& engine_;
  Collectives& collectives_;
  std::set<std::string, std::less<>> typed_names_;
};

}  // namespace farside
