#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

// Environment variables, read as people type them: white space around a value is dropped, and an
// empty value counts as unset. A bad value throws an error that names the variable.
namespace farside {

std::optional<std::string> text_setting(const char* name);

/// A whole number from `least` to `most`.
std::optional<std::int64_t> integer_setting(const char* name, std::int64_t least,
                                            std::int64_t most);

/// A number of bytes such as `4096`, `1.5 GiB`, `4G` or `64mb`. Units are powers of 1024.
std::optional<std::uint64_t> parse_size(std::string_view text);
std::optional<std::uint64_t> size_setting(const char* name);

/// The TCP ports that a listener may take. By default the system chooses one.
struct PortRange {
  int first = 0;
  int last = 0;
  /// Where it was set.
  const char* variable = "";

  /// Reads `7000-7099`, `7000`, or `0` for the default. Throws `Error`.
  static PortRange parse(std::string_view text);
  [[nodiscard]] bool any() const { return first == 0; }
  [[nodiscard]] std::string text() const;
};
PortRange port_range_setting(const char* name);

/// The position of the value among `choices`, in any letter case; 0 when unset.
std::size_t choice_setting(const char* name, std::initializer_list<std::string_view> choices);

}  // namespace farside
