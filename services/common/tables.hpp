#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace farside::services {

using Table = std::vector<std::vector<std::string>>;

/// Its lines, with each column as wide as its widest cell. The cells may hold any bytes.
std::vector<std::string> format_table(const Table& rows);

/// `512 B` or `1.5 GiB`.
std::string short_bytes(std::uint64_t bytes);

}  // namespace farside::services
