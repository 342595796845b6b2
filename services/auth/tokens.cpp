#include "auth/tokens.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <pwd.h>
#include <unistd.h>

#include <filesystem>

#include "auth/token_authority.hpp"
#include "auth/token_file.hpp"
#include "base/failure.hpp"
#include "base/fd.hpp"
#include "base/settings.hpp"
#include "common/files.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScheme = "Bearer ";
constexpr std::size_t kRandomBytes = 32;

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

std::string describe_token_file(const std::string& path) {
  return concat("the token file ", quote(path));
}

bool expires_between(const Grant& grant, WallTime earlier, WallTime later) {
  return grant.expiry && earlier < *grant.expiry && *grant.expiry <= later;
}

std::string describe_rights(const Grant& grant) {
  std::vector<std::string> scopes;
  for (std::size_t scope = 0; scope < kScopeNames.size(); ++scope) {
    if (grant.scopes[scope]) scopes.emplace_back(kScopeNames.at(scope));
  }
  return plain_text(
      concat("scopes=", absl::StrJoin(scopes, ","),
             grant.jobs.empty() ? "" : " jobs=" + absl::StrJoin(grant.jobs, ","),
             grant.max_jobs ? concat(" max-jobs=", *grant.max_jobs) : "",
             grant.max_ranks ? concat(" max-ranks=", *grant.max_ranks) : "",
             grant.expiry ? " expires=" + format_date(*grant.expiry, TimeZone::kUtc) : ""));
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
  for (TokenLine& line : parse_token_file(text, source)) {
    if (result.grants_.empty()) result.first_ = line.token;
    result.grants_.emplace(digest_of(line.token), std::move(line.grant));
    result.secrets_.push_back(std::move(line.token));
  }
  // An empty file may be one that is being written.
  if (result.grants_.empty() && (!may_revoke_all || trim(text).empty())) {
    fail(ErrorCode::kInvalidArgument, source, " holds no token");
  }
  return result;
}

Tokens Tokens::read(const std::string& path) {
  const std::string source = describe_token_file(path);
  Tokens result = parse(read_small_file(path, source), source);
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

bool Tokens::reload() {
  if (path_.empty()) return false;
  const std::string source = describe_token_file(path_);
  const std::string text = read_small_file(path_, source);
  const Digest digest = digest_of(text);
  if (std::exchange(text_digest_, digest) == digest) return false;
  Tokens now = parse(text, source, true);
  grants_ = std::move(now.grants_);
  secrets_ = std::move(now.secrets_);
  if (!grants_.empty()) first_ = std::move(now.first_);
  accept_derived(purpose_);
  return true;
}

bool Tokens::note_expiries() {
  const WallTime before = std::exchange(checked_at_, std::chrono::system_clock::now());
  return std::ranges::any_of(grants_, [&](const auto& entry) {
    return expires_between(entry.second, before, checked_at_);
  });
}

std::vector<std::string> Tokens::changes_since(const Tokens& earlier) const {
  std::vector<std::string> lines;
  const auto add = [&](const Grant& grant, const std::string& what) {
    lines.push_back(concat("token ", quote(grant.name), ' ', what));
  };
  for (const auto& [digest, grant] : earlier.grants_) {
    if (!grants_.contains(digest)) add(grant, "was removed from " + quote(path_));
  }
  for (const auto& [digest, grant] : grants_) {
    const auto old = earlier.grants_.find(digest);
    if (old == earlier.grants_.end() || old->second != grant) {
      add(grant, concat(old == earlier.grants_.end() ? "was added to " : "was changed in ",
                        quote(path_), ": ", describe_rights(grant)));
    }
    if (expires_between(grant, earlier.checked_at_, checked_at_)) add(grant, "has expired");
  }
  return lines;
}

std::string Tokens::derive(std::string_view purpose) const {
  return absl::BytesToHexString(derive_from_token(first_, purpose));
}

void Tokens::accept_derived(std::string purpose) {
  purpose_ = std::move(purpose);
  if (purpose_.empty() || grants_.empty()) return;
  Grant grant = grants_.at(digest_of(first_));
  grant.name = "the job's key";
  grants_.emplace(digest_of(secrets_.emplace_back(derive(purpose_))), std::move(grant));
}

std::string Tokens::authorization() const { return concat(kScheme, first_); }

std::optional<Grant> Tokens::find(std::string_view authorization) const {
  if (!absl::EqualsIgnoreCase(std::string(authorization.substr(0, kScheme.size())),
                              std::string(kScheme))) {
    return std::nullopt;
  }
  const std::string_view token = trim(authorization.substr(kScheme.size()));
  const auto found = grants_.find(digest_of(token));
  if (found == grants_.end()) return std::nullopt;
  Grant grant = found->second;
  // Its name is its line's number, which another token may have tomorrow.
  if (grant.owner.empty()) {
    grant.owner = "token-" + absl::BytesToHexString(derive_from_token(token, "owner").substr(0, 6));
  }
  return grant;
}

}  // namespace farside::services
