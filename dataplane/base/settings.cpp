#include "base/settings.hpp"

#include <strings.h>

#include <charconv>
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
