#include "base/text.hpp"

#include <array>
#include <cstdio>

namespace farside {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\v\f";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string format_ranges(std::span<const int> sorted_ranks) {
  std::string text;
  for (std::size_t first = 0; first < sorted_ranks.size();) {
    std::size_t last = first;
    while (last + 1 < sorted_ranks.size() && sorted_ranks[last + 1] == sorted_ranks[last] + 1) {
      ++last;
    }
    text += concat(first == 0 ? "" : ",", sorted_ranks[first]);
    if (last != first) text += concat('-', sorted_ranks[last]);
    first = last + 1;
  }
  return text;
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1024 * 1024) return concat(bytes, " bytes");
  constexpr std::array kUnits{"MiB", "GiB", "TiB", "PiB", "EiB"};
  double scaled = static_cast<double>(bytes) / (1024 * 1024);
  std::size_t unit = 0;
  for (; scaled >= 1024; scaled /= 1024) ++unit;
  std::array<char, 32> number{};
  std::snprintf(number.data(), number.size(), "%.1f", scaled);
  return concat(bytes, " bytes (", number.data(), ' ', kUnits.at(unit), ')');
}

std::string printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  for (const char message : text) {
    const auto byte = static_cast<unsigned char>(message);
    // Terminals also obey U+0080 to U+009F.
    const bool upper_control = byte >= 0x80 && byte < 0xa0 && result.ends_with('\xc2');
    if (upper_control) result.pop_back();
    if (byte < 0x20 || byte == 0x7f || upper_control) {
      result += concat("\\x", kDigits[byte / 16], kDigits[byte % 16]);
    } else {
      result += message;
    }
  }
  return result;
}

}  // namespace farside
