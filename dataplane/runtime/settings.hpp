#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "base/process.hpp"
#include "base/settings.hpp"
#include "base/text.hpp"
#include "topology/placement.hpp"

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

  std::size_t max_connections =
      integer_setting("FARSIDE_MAX_CONNECTIONS", 4, 1 << 20)
          .value_or(std::clamp<std::int64_t>(open_file_limit() / 2, 4, 4096));
  /// Lowered by the tests, so that a small job works as a large one does.
  int most_tabled = static_cast<int>(
      integer_setting("FARSIDE_TABLED_RANKS", 1, kMaxTabledRanks).value_or(kMaxTabledRanks));

  /// From `JoinOptions`.
  bool survives = false;

  /// Whether puts and gets may use RDMA. It cannot be encrypted, nor kept from a host that has been
  /// given up.
  [[nodiscard]] bool allows_rdma() const {
    return !encrypts && !survives && ucx_rma != UcxRma::kMessages;
  }

  /// What all ranks must agree on.
  [[nodiscard]] std::string shared() const {
    return concat(
        "FARSIDE_TRANSPORT=",
        std::array{"auto", "tcp", "ucx"}.at(static_cast<std::size_t>(transport)),
        " FARSIDE_ENCRYPTION=", encrypts ? "on" : "off",
        most_tabled == kMaxTabledRanks ? "" : concat(" FARSIDE_TABLED_RANKS=", most_tabled));
  }
};

}  // namespace farside
