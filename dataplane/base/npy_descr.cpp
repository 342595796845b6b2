#include "base/npy_descr.hpp"

#include <algorithm>
#include <charconv>
#include <farside/detail/fast_path.hpp>

#include "base/failure.hpp"

namespace farside {
namespace {

/// Each of its functions reads one part, adds it to `text`, and returns its size or count.
class DescrParser {
 public:
  DescrParser(std::string_view given, std::string& text) : rest_(given), text_(text) {}

  std::uint64_t type(int depth = 0) {
    constexpr int kMaxDepth = 32;
    if (!take('[')) return plain_type();
    if (depth == kMaxDepth) refuse("its structs are nested too deeply");
    text_ += '[';
    std::uint64_t bytes = 0;
    items(']', [&] { bytes = detail::saturated(field(depth), 1, bytes); });
    text_ += ']';
    return bytes;
  }

  std::string_view rest() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_;
  }

  [[noreturn]] void refuse(std::string_view problem) const {
    fail(ErrorCode::kInvalidArgument, "cannot use the description of a type: ", problem,
         rest_.empty() ? "" : concat(", before ", printable(rest_.substr(0, 20))));
  }

 private:
  bool take(char wanted) {
    const bool found = rest().starts_with(wanted);
    if (found) rest_.remove_prefix(1);
    return found;
  }
  void expect(char wanted) {
    if (!take(wanted)) refuse(concat("it lacks a ", wanted));
  }

  /// Up to `close`, which may follow a comma.
  template <class Item>
  std::uint64_t items(char close, const Item& item) {
    std::uint64_t count = 0;
    for (bool more = true; !take(close); more = take(',')) {
      if (!more) expect(close);
      if (count++ != 0) text_ += ", ";
      item();
    }
    return count;
  }

  std::uint64_t field(int depth) {
    expect('(');
    text_ += '(';
    if (take('(')) {  // a title and a name
      text_ += '(';
      items(')', [&] { name(); });
      text_ += ')';
    } else {
      name();
    }
    expect(',');
    text_ += ", ";
    std::uint64_t bytes = type(depth + 1);
    if (take(',') && take('(')) {
      text_ += ", (";
      const std::uint64_t dimensions = items(')', [&] {
        rest();
        const std::uint64_t extent = number(rest_);
        text_ += concat(extent);
        bytes = detail::saturated(bytes, extent);
      });
      text_ += dimensions == 1 ? ",)" : ")";
    }
    expect(')');
    text_ += ')';
    return bytes;
  }

  /// What is between the quotes, with its escapes as they are.
  std::string_view quoted() {
    const char quote = take('"') ? '"' : '\'';
    if (quote == '\'') expect(quote);
    std::size_t end = 0;
    while (end < rest_.size() && rest_[end] != quote) end += rest_[end] == '\\' ? 2 : 1;
    const std::string_view inside = rest_.substr(0, end);
    if (end >= rest_.size() ||
        std::any_of(inside.begin(), inside.end(), [](unsigned char each) { return each < ' '; })) {
      refuse("a string does not end");
    }
    rest_.remove_prefix(end + 1);
    return inside;
  }

  void name() {
    const bool double_quoted = rest().starts_with('"');
    const std::string_view inside = quoted();
    const char quote = double_quoted && inside.find('\'') != std::string_view::npos ? '"' : '\'';
    text_ += concat(quote, inside, quote);
  }

  std::uint64_t plain_type() {
    std::string_view code = quoted();
    if (code.starts_with('>')) refuse("a job's memory is little-endian");
    code.remove_prefix(std::min(code.find_first_not_of("<=|"), code.size()));
    if (code.empty() || std::string_view("biufcmMSUV").find(code[0]) == std::string_view::npos) {
      refuse("a field is no number, time, string of a fixed length or padding");
    }
    std::string_view unit = code.substr(1);
    const std::uint64_t count = number(unit);
    if (unit.find_first_not_of("[]0123456789YMWDhmsunpfa") != std::string_view::npos) {
      refuse("a time has an unknown unit");
    }
    const std::uint64_t bytes = detail::saturated(count, code[0] == 'U' ? 4 : 1);
    const bool has_order = bytes != 1 && code[0] != 'S' && code[0] != 'V';
    text_ += concat('\'', has_order ? '<' : '|', code, '\'');
    return bytes;
  }

  /// Removes it from the front of `digits`.
  std::uint64_t number(std::string_view& digits) const {
    std::uint64_t value = 0;
    const auto [end, problem] = std::from_chars(digits.begin(), digits.end(), value);
    if (problem != std::errc()) refuse("it lacks a size");
    digits = {end, digits.end()};
    return value;
  }

  std::string_view rest_;
  std::string& text_;
};

}  // namespace

NpyDescr::NpyDescr(std::string_view given, std::string_view* rest) {
  DescrParser parser(given, text);
  bytes = parser.type();
  if (rest != nullptr) {
    *rest = parser.rest();
  } else if (!parser.rest().empty()) {
    parser.refuse("it goes on after its end");
  }
}

}  // namespace farside
