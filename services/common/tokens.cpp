#include "common/tokens.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <span>

#include "base/failure.hpp"
#include "base/fd.hpp"
#include "base/settings.hpp"
#include "common/files.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScheme = "Bearer ";
constexpr std::size_t kMaxTokenBytes = 1024;
constexpr std::size_t kRandomBytes = 32;

std::vector<std::string> split(const std::string& text, const char* separators) {
  return absl::StrSplit(text, absl::ByAnyChar(separators), absl::SkipEmpty());
}

/// Whether `text` has an attribute in it, where a slip has put one that would then limit nothing.
bool hides_attribute(std::string_view text) {
  std::string plain = absl::AsciiStrToLower(std::string(text));
  std::erase(plain, ' ');
  return absl::StrContains(plain, "name=") || absl::StrContains(plain, "scopes=") ||
         absl::StrContains(plain, "jobs=");
}

[[noreturn]] void fail_form(const std::string& where) {
  fail(ErrorCode::kInvalidArgument, where,
       " must read TOKEN [name=NAME] [scopes=SCOPE,...] [jobs=PATTERN,...], with spaces between "
       "these and no quotes");
}

/// Its words may be secrets, so an error only says where they are.
Grant parse_grant(std::span<const std::string> attributes, int number, const std::string& where) {
  Grant grant{.name = concat("line ", number)};
  for (const std::string& attribute : attributes) {
    const std::size_t equals = attribute.find('=');
    const std::string key = absl::AsciiStrToLower(attribute.substr(0, equals));
    const std::string value = equals == std::string::npos ? "" : attribute.substr(equals + 1);
    const std::vector<std::string> items = split(value, ",");
    if (items.empty() || value.find_first_of("=\"'") != std::string::npos ||
        (key != "name" && key != "scopes" && key != "jobs")) {
      fail_form(where);
    }
    if (key == "name") grant.name = value;
    if (key == "jobs") grant.jobs.insert(grant.jobs.end(), items.begin(), items.end());
    if (key != "scopes") continue;
    grant.scopes.reset();
    for (const std::string& item : items) {
      const auto* scope =
          std::find(kScopeNames.begin(), kScopeNames.end(), absl::AsciiStrToLower(item));
      if (scope == kScopeNames.end()) {
        fail(ErrorCode::kInvalidArgument, where,
             " has a scope that is none of read, write, join and admin");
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

fs::path config_folder() {
  if (const auto folder = text_setting("XDG_CONFIG_HOME")) return fs::path(*folder) / "farside";
  if (const auto home = text_setting("HOME")) return fs::path(*home) / ".config/farside";
  // As under `srun --export=NONE`.
  if (const passwd* user = getpwuid(geteuid())) return fs::path(user->pw_dir) / ".config/farside";
  fail(ErrorCode::kSystem, "there is no token, and no HOME to keep one in; set FARSIDE_TOKEN");
}

/// The file appears whole or not at all, and of racing processes, on NFS too, one wins: `link`
/// never replaces a name.
fs::path own_token_file() {
  fs::path path = config_folder() / "token";
  std::error_code ignored;
  if (fs::exists(path, ignored)) return path;

  fs::create_directories(path.parent_path(), ignored);
  const std::string action =
      concat("create the token file ", quote(path.string()), " (FARSIDE_TOKEN would do instead)");
  const std::string line = random_hex(kRandomBytes) + '\n';
  std::string draft = path.string() + ".XXXXXX";
  const Fd file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file) fail_errno(action);
  const bool made = write(file.get(), line.data(), line.size()) == std::ssize(line) &&
                    fsync(file.get()) == 0 &&
                    (link(draft.c_str(), path.c_str()) == 0 || errno == EEXIST);
  const int problem = errno;
  unlink(draft.c_str());
  if (!made) fail_errno(action, problem);
  return path;
}

}  // namespace

Tokens::Digest Tokens::digest_of(std::string_view text) {
  // The one-call form sets up OpenSSL's providers first, which would slow every job's start.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  Digest digest{};
  SHA256_CTX state;
  SHA256_Init(&state);
  SHA256_Update(&state, text.data(), text.size());
  SHA256_Final(digest.data(), &state);
  return digest;
#pragma GCC diagnostic pop
}

Tokens Tokens::parse(std::string_view text, std::string_view source, bool may_revoke_all) {
  Tokens result;
  result.text_digest_ = digest_of(text);
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  int number = 0;
  const std::vector<std::string> lines =
      absl::StrSplit(absl::StrReplaceAll(std::string(text), {{"\r\n", "\n"}, {"\r", "\n"}}), '\n');
  for (const std::string& line : lines) {
    const std::string where = concat("line ", ++number, " of ", source);
    const std::vector<std::string> words = words_of(line, where);
    if (words.empty()) continue;
    const std::string& token = words.front();
    if (token.size() > kMaxTokenBytes ||
        !std::all_of(token.begin(), token.end(), absl::ascii_isprint)) {
      fail(ErrorCode::kInvalidArgument, where, " is not a token: it must be at most ",
           kMaxTokenBytes, " printable ASCII characters");
    }
    if (hides_attribute(token) || std::none_of(token.begin(), token.end(), absl::ascii_isalnum)) {
      fail_form(where);
    }
    if (result.find(concat(kScheme, token))) {
      fail(ErrorCode::kInvalidArgument, where, " repeats the token of an earlier line");
    }
    if (result.entries_.empty()) result.first_ = token;
    result.entries_.push_back(
        {digest_of(token), parse_grant(std::span(words).subspan(1), number, where)});
  }
  // An empty file may be one that is being written.
  if (result.entries_.empty() && (!may_revoke_all || trim(text).empty())) {
    fail(ErrorCode::kInvalidArgument, source, " holds no token");
  }
  return result;
}

Tokens Tokens::read(const std::string& path, bool may_revoke_all) {
  const std::string source = concat("the token file ", quote(path));
  Tokens result = parse(read_small_file(path, source), source, may_revoke_all);
  if (std::error_code ignored; fs::is_regular_file(path, ignored)) result.path_ = path;
  return result;
}

Tokens Tokens::load(const std::optional<std::string>& file, bool private_use) {
  if (file) return read(*file);
  if (const auto token = text_setting("FARSIDE_TOKEN")) return parse(*token, "FARSIDE_TOKEN");
  if (const auto named = text_setting("FARSIDE_TOKEN_FILE")) return read(*named);
  try {
    return read(own_token_file());
  } catch (const Error&) {
    if (!private_use) throw;
    return parse(random_hex(kRandomBytes), "a new token");
  }
}

std::optional<Tokens> Tokens::reloaded() const {
  if (path_.empty()) return std::nullopt;
  Tokens now = read(path_, true);
  if (now.text_digest_ == text_digest_) return std::nullopt;
  now.add_key(key_);
  return now;
}

std::string Tokens::derive(std::string_view purpose) const {
  Digest key{};
  HMAC(EVP_sha256(), first_.data(), static_cast<int>(first_.size()),
       reinterpret_cast<const unsigned char*>(purpose.data()), purpose.size(), key.data(), nullptr);
  return absl::BytesToHexString({reinterpret_cast<const char*>(key.data()), key.size()});
}

void Tokens::add_key(std::string key) {
  key_ = std::move(key);
  if (key_.empty() || entries_.empty()) return;
  Grant grant = entries_.front().grant;
  grant.name = "the job's key";
  entries_.push_back({digest_of(key_), std::move(grant)});
}

std::string Tokens::authorization() const { return concat(kScheme, first_); }

std::optional<Grant> Tokens::find(std::string_view authorization) const {
  if (!absl::EqualsIgnoreCase(std::string(authorization.substr(0, kScheme.size())),
                              std::string(kScheme))) {
    return std::nullopt;
  }
  const Digest shown = digest_of(trim(authorization.substr(kScheme.size())));
  const Entry* found = nullptr;
  for (const Entry& entry : entries_) {
    if (CRYPTO_memcmp(entry.digest.data(), shown.data(), shown.size()) == 0) found = &entry;
  }
  if (found == nullptr) return std::nullopt;
  return found->grant;
}

}  // namespace farside::services
