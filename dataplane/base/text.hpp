#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace farside {

/// Joins strings and integers into one string.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part> && !std::is_same_v<Part, char>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

/// `text` without the white space at either end.
std::string_view trim(std::string_view text);

/// Ascending ranks as ranges: `0-2,4,6-7`.
std::string format_ranges(std::span<const int> sorted_ranks);

/// `512 bytes`, or `3221225472 bytes (3.0 GiB)`.
std::string format_bytes(std::uint64_t bytes);

/// `text` with control characters written as `\xNN`, so that a name that a user chose cannot
/// steer a terminal or forge a log line.
std::string printable(std::string_view text);

}  // namespace farside
