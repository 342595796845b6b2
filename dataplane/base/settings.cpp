#include "base/settings.hpp"

#include <strings.h>

#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "base/failure.hpp"

namespace farside {

std::optional<std::string> text_setting(const char* name) {
  const char* raw = std::getenv(name);
  const std::string_view value = trim(raw == nullptr ? "" : raw);
  if (value.empty()) return std::nullopt;
  return std::string(value);
}

std::optional<std::int64_t> integer_setting(const char* name, std::int64_t least,
                                            std::int64_t most) {
  const std::optional<std::string> text = text_setting(name);
  if (!text) return std::nullopt;
  std::int64_t value = 0;
  const char* end = text->data() + text->size();
  const auto [stop, problem] = std::from_chars(text->data(), end, value);
  if (problem != std::errc() || stop != end || value < least || value > most) {
    fail(ErrorCode::kInvalidArgument, name, " is '", printable(*text),
         "'; it must be a whole number from ", least, " to ", most);
  }
  return value;
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  text = trim(text);
  double number = 0;
  const auto [stop, problem] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  std::string unit(trim(text.substr(stop - text.data())));
  for (char& message : unit)
    message = static_cast<char>(std::tolower(static_cast<unsigned char>(message)));
  if (unit.ends_with('b')) unit.pop_back();
  if (unit.size() == 2 && unit.back() == 'i') unit.pop_back();
  const std::size_t power = unit.empty() ? 0 : std::string_view("kmgt").find(unit) + 1;
  if (problem != std::errc() || unit.size() > 1 || (power == 0 && !unit.empty()))
    return std::nullopt;
  number = std::ldexp(number, static_cast<int>(10 * power));
  if (!(number >= 0 && number < 0x1p63)) return std::nullopt;
  return static_cast<std::uint64_t>(number);
}

std::optional<std::uint64_t> size_setting(const char* name) {
  const std::optional<std::string> text = text_setting(name);
  if (!text) return std::nullopt;
  if (const auto size = parse_size(*text)) return size;
  fail(ErrorCode::kInvalidArgument, name, " is '", printable(*text),
       "'; it must be a size such as 512MiB or 4G");
}

PortRange PortRange::parse(std::string_view text) {
  const auto port_in = [](std::string_view digits) {
    digits = trim(digits);
    int port = -1;
    const char* end = digits.data() + digits.size();
    return std::from_chars(digits.data(), end, port).ptr == end ? port : -1;
  };
  // Firewalls' own tools write a colon.
  const std::size_t dash = text.find_first_of("-:");
  const PortRange range{port_in(text.substr(0, dash)), port_in(text.substr(dash + 1))};
  if (range.first < (range.last == 0 ? 0 : 1) || range.last < range.first || range.last > 65535) {
    fail(ErrorCode::kInvalidArgument, '\'', printable(text),
         "' is not a range of ports such as 7500-7599");
  }
  return range;
}

std::string PortRange::text() const { return concat(first, '-', last); }

PortRange port_range_setting(const char* name) {
  try {
    PortRange range = PortRange::parse(text_setting(name).value_or("0"));
    range.variable = name;
    return range;
  } catch (const Error& error) {
    fail(error.code(), name, ": ", without_signature(error.what()));
  }
}

std::size_t choice_setting(const char* name, std::initializer_list<std::string_view> choices) {
  const std::optional<std::string> text = text_setting(name);
  if (!text) return 0;
  std::string allowed;
  std::size_t position = 0;
  for (const std::string_view choice : choices) {
    if (strcasecmp(text->c_str(), std::string(choice).c_str()) == 0) return position;
    allowed += concat(position++ == 0 ? "" : ", ", choice);
  }
  fail(ErrorCode::kInvalidArgument, name, " is '", printable(*text), "'; it must be one of ",
       allowed);
}

}  // namespace farside
