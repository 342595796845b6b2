// The tools that read variables, and GASNET_VERBOSEENV.

#include "compat/gasnet/settings.hpp"

#include <charconv>
#include <cmath>
#include <mutex>
#include <set>
#include <sstream>
#include <string_view>

#include "compat/gasnet/state.hpp"

namespace farside::gasnet {
namespace {

constexpr std::string_view kUnitLetters = "bkmgt";

std::string trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return std::string(text.substr(first, text.find_last_not_of(kSpace) + 1 - first));
}

std::string lower(std::string text) {
  for (char& letter : text)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

/// Takes a number off the start of `text`, whatever the locale.
template <class Number, class... Base>
std::optional<Number> take_number(std::string_view& text, Base... base) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, base...);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

/// `1.5 GB`, `4k` or `64MiB`; a bare number counts `unit`s.
std::optional<std::int64_t> parse_size(std::string_view text, std::uint64_t unit) {
  std::optional<long double> size = take_number<long double>(text);
  if (const std::string suffix = trimmed(text); !suffix.empty()) {
    const std::size_t power = kUnitLetters.find(suffix[0]);
    const std::string rest = suffix.substr(1);
    if (power == std::string_view::npos || (!rest.empty() && rest != "b" && rest != "ib"))
      return {};
    unit = std::uint64_t{1} << 10 * power;
  }
  if (!size || !(std::abs(*size *= unit) < 0x1p63L)) return std::nullopt;
  return static_cast<std::int64_t>(*size);
}

std::optional<std::int64_t> parse_integer(std::string_view given, std::uint64_t size_unit) {
  const std::string clean = lower(trimmed(given));
  std::string_view text = clean;
  const bool negative = text.starts_with("-0x");
  if (negative || text.starts_with("0x")) {
    text.remove_prefix(negative ? 3 : 2);
    const auto bits = take_number<std::uint64_t>(text, 16);
    if (!bits || !text.empty()) return std::nullopt;
    return static_cast<std::int64_t>((negative ? 0 - *bits : *bits) *
                                     std::max<std::uint64_t>(size_unit, 1));
  }
  if (size_unit != 0) return parse_size(text, size_unit);
  const auto number = take_number<std::int64_t>(text);
  return text.empty() ? number : std::nullopt;
}

/// `1.5`, `-1e4` or `3/8`.
std::optional<double> parse_real(std::string_view text) {
  std::optional<double> number = take_number<double>(text);
  if (const std::string rest = trimmed(text); number && rest.starts_with('/')) {
    const std::optional<double> divisor = parse_real(trimmed(rest.substr(1)));
    return divisor && *divisor != 0 ? std::optional(*number / *divisor) : std::nullopt;
  }
  return text.empty() ? number : std::nullopt;
}

[[noreturn]] void refuse(const char* name, const std::string& text, const char* wanted) {
  throw_error(ErrorCode::kInvalidArgument, name, " is '", text, "'; it must be ", wanted);
}

bool means_no(const std::string& word) {
  return word == "0" || word == "n" || word == "no" || word == "false" || word == "off";
}

/// The variables that this node has set itself, and no longer takes from node 0.
struct OwnVariables {
  std::mutex mutex;
  std::set<std::string> names;
};
OwnVariables& own_variables() {
  static auto& only = *new OwnVariables;
  return only;
}

void make_own(const char* name) {
  const std::lock_guard held(own_variables().mutex);
  own_variables().names.insert(name);
}

bool is_own(const char* name) {
  const std::lock_guard held(own_variables().mutex);
  return name != nullptr && own_variables().names.contains(name);
}

std::optional<bool> read_yes_or_no(const char* name) {
  const std::string text = setting(name);
  if (text.empty()) return std::nullopt;
  const std::string word = lower(text);
  const auto is = [&](auto... words) { return ((word == words) || ...); };
  if (is("1", "y", "yes", "true", "on")) return true;
  if (means_no(word)) return false;
  refuse(name, text, "yes or no");
}

}  // namespace

std::string setting(const char* name) {
  const char* value = gasnett_getenv(name);
  return trimmed(value == nullptr ? "" : value);
}

bool yes_or_no(const char* name, bool fallback) {
  const std::optional<bool> given = read_yes_or_no(name);
  gasnett_envstr_display(name, given.value_or(fallback) ? "YES" : "NO", given ? 0 : 1);
  return given.value_or(fallback);
}

std::int64_t integer_or(const char* name, std::int64_t fallback, std::uint64_t size_unit) {
  const std::string text = setting(name);
  const std::optional<std::int64_t> value =
      text.empty() ? fallback : parse_integer(text, size_unit);
  if (!value) refuse(name, text, size_unit == 0 ? "a whole number" : "a size such as 512MB");
  gasnett_envint_display(name, *value, text.empty() ? 1 : 0, size_unit == 0 ? 0 : 1);
  return *value;
}

std::optional<std::uint64_t> segment_size_setting(int processes) {
  const char* name = "GASNET_MAX_SEGSIZE";
  const std::string text = setting(name);
  gasnett_envstr_display(name, text.empty() ? "all that fits" : text.c_str(), text.empty() ? 1 : 0);
  if (text.empty()) return std::nullopt;
  const std::size_t slash = text.find('/');
  const std::string amount = trimmed(text.substr(0, slash));
  const std::string scope =
      slash == std::string::npos ? "p" : lower(trimmed(text.substr(slash + 1)));
  const std::optional<double> fraction = parse_real(amount);
  const std::int64_t bytes =
      parse_integer(amount, fraction && *fraction <= 1 ? gasnett_getPhysMemSz(1) : 1).value_or(0) /
      (scope == "h" ? processes : 1);
  if (bytes < GASNET_PAGESIZE || (scope != "p" && scope != "h")) {
    refuse(
        name, text,
        "a page or more for each process: a size such as 4GB or a fraction of memory such as 0.5, "
        "then /H if it is for the whole host");
  }
  return bytes - bytes % GASNET_PAGESIZE;
}

}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

char* gasnett_getenv(const char* name) {
  char* value = is_own(name) ? nullptr : gasnet_getenv(name);
  return value != nullptr ? value : std::getenv(name);
}

char* gasnett_getenv_withdefault(const char* name, const char* fallback) {
  char* given = gasnett_getenv(name);
  char* value = given != nullptr ? given : const_cast<char*>(fallback);
  gasnett_envstr_display(name, value, given == nullptr ? 1 : 0);
  return value;
}

int gasnett_getenv_yesno_withdefault(const char* name, int fallback) {
  return value_or_die(__func__, [=] { return yes_or_no(name, fallback != 0) ? 1 : 0; });
}

int64_t gasnett_getenv_int_withdefault(const char* name, int64_t fallback, uint64_t size_unit) {
  return value_or_die(__func__, [=] { return integer_or(name, fallback, size_unit); });
}

double gasnett_getenv_dbl_withdefault(const char* name, double fallback) {
  return value_or_die(__func__, [=] {
    const std::string text = setting(name);
    const std::optional<double> value = text.empty() ? fallback : parse_real(text);
    if (!value) refuse(name, text, "a number such as 1.5 or 3/8");
    gasnett_envdbl_display(name, *value, text.empty() ? 1 : 0);
    return *value;
  });
}

void gasnett_setenv(const char* name, const char* value) {
  farside_gasnet_check(setenv(name, value, 1) == 0 ? 0 : errno, __func__);
  make_own(name);
}

void gasnett_unsetenv(const char* name) {
  farside_gasnet_check(unsetenv(name) == 0 ? 0 : errno, __func__);
  make_own(name);
}

int64_t gasnett_parse_int(const char* text, uint64_t size_unit) {
  return text == nullptr ? 0 : parse_integer(text, size_unit).value_or(0);
}

char* gasnett_format_number(int64_t value, char* buffer, size_t room, int is_size) {
  std::size_t power = 0;
  for (; is_size != 0 && value != 0 && value % 1024 == 0 && power + 1 < kUnitLetters.size();
       ++power) {
    value /= 1024;
  }
  constexpr std::array kUnits{" B", " KB", " MB", " GB", " TB"};
  std::snprintf(buffer, room, "%" PRId64 "%s", value, is_size != 0 ? kUnits.at(power) : "");
  return buffer;
}

int gasnett_verboseenv() {
  // The other nodes would repeat node 0's lines.
  if (state.job != nullptr && state.job->rank() != 0) return 0;
  const std::string word = lower(setting("GASNET_VERBOSEENV"));
  return word.empty() || means_no(word) ? 0 : 1;
}

void gasnett_envstr_display(const char* name, const char* value, int is_default) {
  static auto& shown = *new std::set<std::string>;
  static std::mutex showing;
  if (gasnett_verboseenv() == 0) return;
  const std::lock_guard held(showing);
  if (!shown.insert(name).second) return;
  std::fprintf(stderr, "ENV parameter: %s = %s%s\n", name, value == nullptr ? "*not set*" : value,
               is_default != 0 ? " (default)" : "");
}

void gasnett_envint_display(const char* name, int64_t value, int is_default, int is_size) {
  std::array<char, 32> text{};
  gasnett_envstr_display(name, gasnett_format_number(value, text.data(), text.size(), is_size),
                         is_default);
}

void gasnett_envdbl_display(const char* name, double value, int is_default) {
  gasnett_envstr_display(name, (std::ostringstream() << value).str().c_str(), is_default);
}
