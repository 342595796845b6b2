#pragma once

#include <array>
#include <string>

#include "base/settings.hpp"
#include "base/text.hpp"

namespace farside {

/// The data plane's environment variables.
struct Settings {
  enum class Transport { kAuto, kTcp, kUcx };
  enum class UcxRma { kAuto, kNative, kMessages };

  Transport transport =
      static_cast<Transport>(choice_setting("FARSIDE_TRANSPORT", {"auto", "tcp", "ucx"}));
  bool encrypts = choice_setting("FARSIDE_ENCRYPTION", {"on", "off"}) == 0;
  PortRange ports = port_range_setting("FARSIDE_PORT_RANGE");
  /// May differ between ranks: a segment that its owner has not registered is reached by messages.
  UcxRma ucx_rma =
      static_cast<UcxRma>(choice_setting("FARSIDE_UCX_RMA", {"auto", "native", "messages"}));
  bool traces_messages = choice_setting("FARSIDE_TRACE", {"waits", "messages"}) == 1;
  std::optional<std::uint64_t> kept_bytes = size_setting("FARSIDE_KEPT_BYTES");

  /// From `JoinOptions`.
  bool survives = false;

  /// Whether puts and gets may use RDMA. It cannot be encrypted, nor kept from a host that has been
  /// given up.
  [[nodiscard]] bool allows_rdma() const {
    return !encrypts && !survives && ucx_rma != UcxRma::kMessages;
  }

  /// What all ranks must agree on.
  [[nodiscard]] std::string shared() const {
    return concat("FARSIDE_TRANSPORT=",
                  std::array{"auto", "tcp", "ucx"}.at(static_cast<std::size_t>(transport)),
                  " FARSIDE_ENCRYPTION=", encrypts ? "on" : "off");
  }
};

}  // namespace farside
