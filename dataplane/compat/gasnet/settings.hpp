#pragma once

#include <cstdint>
#include <optional>
#include <string>

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// `gasnett_getenv` with no white space around it. Empty if it is not set.
std::string setting(const char* name);

/// These throw an error that names the variable.
bool yes_or_no(const char* name, bool fallback);
std::int64_t integer_or(const char* name, std::int64_t fallback, std::uint64_t size_unit);

/// What GASNET_MAX_SEGSIZE leaves each of a host's `processes`.
std::optional<std::uint64_t> segment_size_setting(int processes);

}  // namespace farside::gasnet
#pragma GCC visibility pop
