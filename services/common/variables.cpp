#include "common/variables.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <string_view>

#include "base/text.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

constexpr std::string_view kVariablePrefix = "FARSIDE_";

/// Of the library and of the binary.
constexpr auto kKnownVariables = std::to_array<std::string_view>({
    "FARSIDE_AGENT",
    "FARSIDE_BIN",
    "FARSIDE_CONTROL",
    "FARSIDE_GASNET_EXPOSE",
    "FARSIDE_GATEWAY",
    "FARSIDE_HOST_TIMEOUT",
    "FARSIDE_JOB",
    "FARSIDE_JOIN_TIMEOUT",
    "FARSIDE_KEEP_JOBS",
    "FARSIDE_KEPT_BYTES",
    "FARSIDE_KILL_AFTER",
    "FARSIDE_LISTEN",
    "FARSIDE_MAX_JOBS",
    "FARSIDE_MAX_JOB_SIZE",
    "FARSIDE_MAX_WATCHES",
    "FARSIDE_METRICS",
    "FARSIDE_OUTPUT",
    "FARSIDE_PEER_PORT",
    "FARSIDE_RANK",
    "FARSIDE_SIZE",
    "FARSIDE_STATE_DIR",
    "FARSIDE_TLS_CA",
    "FARSIDE_TLS_CERT",
    "FARSIDE_TLS_CLIENTS",
    "FARSIDE_TLS_KEY",
    "FARSIDE_TLS_SERVER_NAME",
    "FARSIDE_TOKEN",
    "FARSIDE_TOKEN_FILE",
    "FARSIDE_TRACE",
    "FARSIDE_TRANSPORT",
    "FARSIDE_ENCRYPTION",
    "FARSIDE_PORT_RANGE",
    "FARSIDE_UCX_RMA",
    "FARSIDE_WHY_AFTER",
    "FARSIDE_MAX_CONNECTIONS",
    "FARSIDE_MAX_HOSTS",
    "FARSIDE_MAX_RANKS",
    "FARSIDE_TABLED_RANKS",
    "FARSIDE_KEEP_FOR",
    "FARSIDE_LOCAL_RANK",
    "FARSIDE_LOCAL_SIZE",
    "FARSIDE_REPORT",
    "FARSIDE_TRACE_FILE",
});

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string> warn_of_unknown_variables(const char* const* environment) {
  std::vector<std::string> warnings;
  for (; *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    const std::string_view name = entry.substr(0, entry.find('='));
    const std::string upper = absl::AsciiStrToUpper(std::string(name));
    const bool blank = name.size() + 1 >= entry.size();
    // Kubernetes gives every Pod such variables for a Service whose name begins with farside.
    const bool service_link = upper.find("_SERVICE_") != std::string::npos ||
                              entry.find("_TCP") != std::string::npos ||
                              entry.find("=tcp://") != std::string::npos;
    if (!upper.starts_with(kVariablePrefix) || blank || service_link ||
        std::find(kKnownVariables.begin(), kKnownVariables.end(), name) != kKnownVariables.end()) {
      continue;
    }
    const std::string_view nearest = *std::min_element(
        kKnownVariables.begin(), kKnownVariables.end(), [&](auto one, auto other) {
          return edit_distance(upper, one) < edit_distance(upper, other);
        });
    warnings.push_back(concat("warning: ", plain_text(name),
                              " is not a known variable, and is ignored; did you mean ", nearest,
                              '?'));
  }
  return warnings;
}

}  // namespace farside::services
