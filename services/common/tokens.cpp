#include "common/tokens.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/failure.hpp"
#include "base/fd.hpp"
#include "base/settings.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScheme = "Bearer ";
constexpr std::size_t kMaxTokenBytes = 1024;
constexpr std::size_t kMaxFileBytes = 1024 * 1024;
constexpr std::size_t kRandomBytes = 32;

Tokens read_file(const fs::path& path) {
  const std::string source = concat("the token file ", quote(path.string()));
  const std::string action = concat("read ", source);
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail_errno(action);
  std::string text;
  std::string block(4096, '\0');
  while (const ssize_t length = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()))) {
    if (length < 0) fail_errno(action);
    text.append(block, 0, length);
    if (text.size() > kMaxFileBytes) {
      fail(ErrorCode::kTooLarge, source, " is larger than ", format_bytes(kMaxFileBytes));
    }
  }
  return Tokens::parse(text, source);
}

fs::path config_folder() {
  if (const auto folder = text_setting("XDG_CONFIG_HOME")) return fs::path(*folder) / "farside";
  if (const auto home = text_setting("HOME")) return fs::path(*home) / ".config/farside";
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

Tokens Tokens::parse(std::string_view text, std::string_view source) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  Tokens result;
  int number = 0;
  const std::vector<std::string> lines = absl::StrSplit(std::string(text), '\n');
  for (const std::string& line : lines) {
    ++number;
    const std::string_view token = trim(line);
    if (token.empty() || token.starts_with('#')) continue;
    if (token.size() > kMaxTokenBytes ||
        !std::all_of(token.begin(), token.end(), absl::ascii_isprint)) {
      fail(ErrorCode::kInvalidArgument, "line ", number, " of ", source,
           " is not a token: it must be at most ", kMaxTokenBytes, " printable ASCII characters");
    }
    result.tokens_.emplace_back(token);
  }
  if (result.tokens_.empty()) fail(ErrorCode::kInvalidArgument, source, " holds no token");
  return result;
}

Tokens Tokens::load(const std::optional<std::string>& file, bool private_use) {
  if (file) return read_file(*file);
  if (const auto token = text_setting("FARSIDE_TOKEN")) return parse(*token, "FARSIDE_TOKEN");
  if (const auto named = text_setting("FARSIDE_TOKEN_FILE")) return read_file(*named);
  try {
    return read_file(own_token_file());
  } catch (const Error&) {
    if (!private_use) throw;
    return parse(random_hex(kRandomBytes), "a new token");
  }
}

std::string Tokens::authorization() const { return concat(kScheme, tokens_.front()); }

bool Tokens::accepts(std::string_view authorization) const {
  if (!absl::EqualsIgnoreCase(std::string(authorization.substr(0, kScheme.size())),
                              std::string(kScheme))) {
    return false;
  }
  const std::string_view shown = trim(authorization.substr(kScheme.size()));
  bool found = false;
  for (const std::string& token : tokens_) {
    found |= token.size() == shown.size() &&
             CRYPTO_memcmp(token.data(), shown.data(), token.size()) == 0;
  }
  return found;
}

}  // namespace farside::services
