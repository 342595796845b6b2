#include "auth/token_file.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <set>
#include <span>
#include <unordered_map>

#include "base/failure.hpp"
#include "common/time.hpp"

namespace farside::services {
namespace {

constexpr std::size_t kMaxTokenBytes = 1024;
constexpr std::size_t kLeastUnnamedBytes = 16;
constexpr std::array kAttributes{"name", "scopes", "jobs", "max-jobs", "max-ranks", "expires"};

std::vector<std::string> split(const std::string& text, const char* separators) {
  return absl::StrSplit(text, absl::ByAnyChar(separators), absl::SkipEmpty());
}

/// Whether `text` has an attribute in it, where a slip has put one that would then limit nothing.
bool hides_attribute(std::string_view text) {
  std::string plain = absl::AsciiStrToLower(std::string(text));
  std::erase(plain, ' ');
  return absl::StrContains(plain, "name=") || absl::StrContains(plain, "scopes=") ||
         absl::StrContains(plain, "jobs=") || absl::StrContains(plain, "ranks=") ||
         absl::StrContains(plain, "expires=");
}

[[noreturn]] void fail_form(const std::string& where) {
  fail(ErrorCode::kInvalidArgument, where,
       " must read TOKEN [name=NAME] [scopes=SCOPE,...] [jobs=PATTERN,...] [max-jobs=N] "
       "[max-ranks=N] [expires=DATE], with spaces between these and no quotes");
}

int parse_quota(const std::string& key, const std::string& value, const std::string& where) {
  int quota = 0;
  if (!absl::SimpleAtoi(value, &quota) || quota < 0) {
    fail(ErrorCode::kInvalidArgument, where, " needs a whole number after ", key,
         "=, with no separator or unit");
  }
  return quota;
}

WallTime parse_expiry(const std::string& value, const std::string& where) {
  if (const std::optional<WallTime> time = parse_date(value, TimeZone::kUtc)) return *time;
  fail(ErrorCode::kInvalidArgument, where,
       " needs a date such as 2027-06-30 or 2027-06-30T12:00Z after expires=");
}

/// Its name is empty if the attributes give none.
Grant parse_grant(std::span<const std::string> attributes, const std::string& where) {
  Grant grant;
  std::set<std::string> keys;
  for (const std::string& attribute : attributes) {
    const std::size_t equals = attribute.find('=');
    std::string key = absl::AsciiStrToLower(attribute.substr(0, equals));
    std::ranges::replace(key, '_', '-');
    const std::string value = equals == std::string::npos ? "" : attribute.substr(equals + 1);
    const std::vector<std::string> items = split(value, ",");
    if (items.empty() || value.find_first_of("=\"'") != std::string::npos ||
        std::ranges::count(kAttributes, key) == 0) {
      fail_form(where);
    }
    if (key != "jobs" && !keys.insert(key).second) {
      fail(ErrorCode::kInvalidArgument, where, " gives ", key,
           "= twice, as if two lines had been joined; give each token a line of its own");
    }
    if (key == "name") grant.name = grant.owner = value;
    if (key == "max-jobs") grant.max_jobs = parse_quota(key, value, where);
    if (key == "max-ranks") grant.max_ranks = parse_quota(key, value, where);
    if (key == "expires") grant.expiry = parse_expiry(value, where);
    if (key == "jobs") grant.jobs.insert(grant.jobs.end(), items.begin(), items.end());
    if (key != "scopes") continue;
    grant.scopes.reset();
    for (const std::string& item : items) {
      const auto* scope =
          std::find(kScopeNames.begin(), kScopeNames.end(), absl::AsciiStrToLower(item));
      if (scope == kScopeNames.end()) {
        fail(ErrorCode::kInvalidArgument, where,
             " has a scope that is none of read, write, join, admin and metrics");
      }
      grant.scopes.set(scope - kScopeNames.begin());
    }
  }
  return grant;
}

/// The words of a line up to a comment. Spaces beside `=` and `,` in an attribute do not count.
std::vector<std::string> words_of(const std::string& line, const std::string& where) {
  std::vector<std::string> words;
  for (std::string& word : split(line, " \t")) {
    if (word.starts_with('#')) {
      if (!words.empty() && hides_attribute(line.substr(line.find(word)))) fail_form(where);
      break;
    }
    if (words.size() > 1 && (word.starts_with('=') || word.starts_with(',') ||
                             words.back().ends_with('=') || words.back().ends_with(','))) {
      words.back() += word;
    } else {
      words.push_back(std::move(word));
    }
  }
  return words;
}

bool is_variable_name(std::string_view text) {
  return !text.empty() && !absl::ascii_isdigit(text.front()) &&
         std::all_of(text.begin(), text.end(), [](char each) {
           return absl::ascii_isupper(each) || absl::ascii_isdigit(each) || each == '_';
         });
}

/// What shows that `word` is, or is wrapped in, the syntax of another kind of file. Null if nothing
/// does.
const char* foreign_syntax(const std::string& word) {
  const auto among = [](char each, std::string_view set) {
    return set.find(each) != std::string_view::npos;
  };
  if (among(word.front(), "\"'`") || among(word.back(), "\"'`")) {
    return "has a token in quotes; remove them";
  }
  if (word.starts_with("${") || word.starts_with("$(") ||
      (word.front() == '$' && is_variable_name(std::string_view(word).substr(1)))) {
    return "has a variable that no shell has expanded; write the token itself";
  }
  if (among(word.front(), "[<{(") && among(word.back(), "]>})")) {
    return "is in brackets, like a heading or a placeholder; remove them, or start it with #";
  }
  // Base64 may start with two slashes, and its length is a multiple of 4.
  if (word.front() == ';' || (word.starts_with("//") && word.size() % 4 != 0)) {
    return "starts like a comment of another language; only # starts one here";
  }
  if (word.front() == ',' || among(word.back(), ",;")) {
    return "has a comma or semicolon beside its token; remove it";
  }
  const std::size_t equals = word.find('=');
  if (equals == std::string::npos) return nullptr;
  const std::string key = word.substr(0, equals);
  const bool is_padding = word.find_first_not_of('=', equals) == std::string::npos;
  if (key == "FARSIDE_TOKEN" ||
      (!is_padding &&
       (is_variable_name(key) || absl::StrContains(absl::AsciiStrToLower(key), "token")))) {
    return "sets a variable; write only the token, without the name and the = before it";
  }
  return nullptr;
}

void check_token(const std::string& token, const std::string& where) {
  if (token.size() > kMaxTokenBytes ||
      !std::all_of(token.begin(), token.end(), absl::ascii_isprint)) {
    fail(ErrorCode::kInvalidArgument, where, " is not a token: it must be at most ", kMaxTokenBytes,
         " printable ASCII characters");
  }
  if (hides_attribute(token) || std::none_of(token.begin(), token.end(), absl::ascii_isalnum)) {
    fail_form(where);
  }
  if (const char* slip = foreign_syntax(token)) fail(ErrorCode::kInvalidArgument, where, ' ', slip);
}

/// The length of the longest stretch of `text` whose characters all pass `test`.
std::size_t longest_run(std::string_view text, bool (*test)(unsigned char)) {
  std::size_t longest = 0;
  std::size_t run = 0;
  for (const char each : text) longest = std::max(longest, run = test(each) ? run + 1 : 0);
  return longest;
}

/// How often letters and digits alternate, or a capital that starts no word follows a small letter.
int count_changes(std::string_view piece) {
  const auto is_small = [&](std::size_t at) {
    return at < piece.size() && absl::ascii_islower(piece[at]);
  };
  int changes = 0;
  for (std::size_t at = 1; at < piece.size(); ++at) {
    const bool odd_capital = is_small(at - 1) && absl::ascii_isupper(piece[at]) &&
                             !(is_small(at + 1) && is_small(at + 2));
    if (odd_capital || absl::ascii_isdigit(piece[at - 1]) != absl::ascii_isdigit(piece[at])) {
      ++changes;
    }
  }
  return changes;
}

/// Whether `token` reads as random hexadecimal, base64 or the like, and not as words, a date, a
/// path or an address. A wrong "no" only asks for a name=.
bool looks_generated(const std::string& token) {
  if (token.size() < kLeastUnnamedBytes) return false;
  std::string text = token.substr(0, token.find_last_not_of('=') + 1);
  int changes = 0;
  for (const std::string& piece : split(text, "+/-_.")) {
    if (!std::all_of(piece.begin(), piece.end(), absl::ascii_isalnum)) return false;
    // Shorter pieces are names such as k8s and 2026Q4.
    if (piece.size() >= 8) changes += count_changes(piece);
  }
  constexpr std::size_t kLongerThanWords = 24;
  if (changes >= 4 || longest_run(text, absl::ascii_islower) >= kLongerThanWords) return true;
  constexpr std::size_t kUuidBytes = 36;
  if (text.size() == kUuidBytes && text.find('-') == 8) std::erase(text, '-');
  return longest_run(text, absl::ascii_isxdigit) >= kLeastUnnamedBytes;
}

bool is_scope(const std::string& word) {
  return std::ranges::count(kScopeNames, absl::AsciiStrToLower(word)) != 0;
}

bool is_heading(const std::string& word) {
  return word.ends_with(':') || absl::EqualsIgnoreCase(word, "tokens") || is_scope(word);
}

/// The last line that had a token.
struct LineAbove {
  int number = -1;
  std::size_t indent = 0;
  bool named = false;
  bool ends_with_comma = false;
};

/// Throws if a line that follows `above` directly may be its rest, wrapped by an editor.
void check_not_wrapped(const LineAbove& above, std::size_t indent, const std::string& token,
                       bool named, const std::string& where) {
  const char* sign = above.ends_with_comma
                         ? "that ends with a comma; join them, or remove the comma"
                     : !named && indent > above.indent
                         ? "it is indented and has no name=; join them, or add name=NAME"
                     : !above.named && is_scope(token)
                         ? "it begins with a scope; join them, or give that line a name= of its own"
                         : nullptr;
  if (sign == nullptr) return;
  fail(ErrorCode::kInvalidArgument, where, " may be the rest of line ", above.number, ": ", sign);
}

}  // namespace

std::vector<TokenLine> parse_token_file(std::string_view text, std::string_view source) {
  if (text.find('\0') != std::string_view::npos) {
    fail(ErrorCode::kInvalidArgument, source, " has zero bytes, as UTF-16 does; save it as UTF-8");
  }
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const std::vector<std::string> lines =
      absl::StrSplit(absl::StrReplaceAll(std::string(text), {{"\r\n", "\n"}, {"\r", "\n"}}), '\n');

  std::vector<TokenLine> tokens;
  std::unordered_map<std::string, int> line_of_token;
  std::string first_doubtful;
  LineAbove above;
  bool has_comments = false;
  int number = 0;
  for (const std::string& line : lines) {
    const std::string where = concat("line ", ++number, " of ", source);
    const std::vector<std::string> words = words_of(line, where);
    has_comments |= words.empty() && line.find('#') != std::string::npos;
    if (words.empty()) continue;
    const std::string& token = words.front();
    check_token(token, where);
    Grant grant = parse_grant(std::span(words).subspan(1), where);
    if (token == "TOKEN" && grant.name == "NAME") {
      fail(ErrorCode::kInvalidArgument, where, " is the template for a line; start it with #");
    }
    const std::size_t indent = line.find(token);
    if (above.number == number - 1) {
      check_not_wrapped(above, indent, token, !grant.name.empty(), where);
    }
    above = {number, indent, !grant.name.empty(), words.back().ends_with(',')};
    if (const auto [earlier, is_new] = line_of_token.emplace(token, number); !is_new) {
      fail(ErrorCode::kInvalidArgument, where, " repeats the token of line ", earlier->second);
    }
    if (grant.name.empty()) {
      if (first_doubtful.empty() && !looks_generated(token)) first_doubtful = where;
      grant.name = concat("line ", number);
    }
    tokens.push_back({token, std::move(grant)});
  }
  // The heading may be all that is left when every token has been commented out.
  if (!first_doubtful.empty() &&
      (tokens.size() > 1 || (has_comments && is_heading(tokens.front().token)))) {
    fail(ErrorCode::kInvalidArgument, first_doubtful,
         " may be a heading or the rest of the line above: it has no name=, and is not ",
         kLeastUnnamedBytes,
         " or more random characters; add name=NAME if it is a token, or start it with #");
  }
  return tokens;
}

}  // namespace farside::services
