#pragma once

#include <string>

#include "base/settings.hpp"
#include "base/text.hpp"

namespace farside {

/// The data plane's environment variables.
struct Settings {
  enum class Transport { kAuto, kUcx };
  enum class UcxRma { kAuto, kNative, kMessages };

  Transport transport =
      static_cast<Transport>(choice_setting("FARSIDE_TRANSPORT", {"auto", "ucx"}));
  /// May differ between ranks: a segment that its owner has not registered is reached by messages.
  UcxRma ucx_rma =
      static_cast<UcxRma>(choice_setting("FARSIDE_UCX_RMA", {"auto", "native", "messages"}));
  bool traces_messages = choice_setting("FARSIDE_TRACE", {"waits", "messages"}) == 1;
  std::optional<std::uint64_t> kept_bytes = size_setting("FARSIDE_KEPT_BYTES");

  /// What all ranks must agree on.
  [[nodiscard]] std::string shared() const {
    return concat("FARSIDE_TRANSPORT=", transport == Transport::kUcx ? "ucx" : "auto");
  }
};

}  // namespace farside
