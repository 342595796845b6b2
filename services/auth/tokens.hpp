#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "auth/grant.hpp"
#include "common/time.hpp"

namespace farside::services {

inline constexpr const char* kAuthorizationKey = "authorization";

/// The secrets that a server accepts, and what each may do. A client shows the first.
class Tokens {
 public:
  /// Reads `text` with `parse_token_file`. With `may_revoke_all`, it may be all comments.
  static Tokens parse(std::string_view text, std::string_view source, bool may_revoke_all = false);

  /// From `file` if given, else FARSIDE_TOKEN, else FARSIDE_TOKEN_FILE, else the user's own token
  /// file, which is made on first use. With `private_use` no other process has to know the token,
  /// so a user who has no writable home gets one that lasts as long as this process.
  static Tokens load(const std::optional<std::string>& file, bool private_use = false);

  /// Takes the tokens that the file holds now, if these came from a regular file, and says whether
  /// it has changed. Throws `Error` and keeps the old ones if it cannot be used; a text that has
  /// been refused is not parsed again. `authorization` stays as it is when no token is left.
  bool reload();

  /// Whether a token has expired since the last call.
  bool note_expiries();

  /// A line for each token that has been added, changed or removed, or has expired.
  [[nodiscard]] std::vector<std::string> changes_since(const Tokens& earlier) const;

  /// A secret that only holders of the first token can work out, and that does not give away
  /// that token or the key for another `purpose`.
  [[nodiscard]] std::string derive(std::string_view purpose) const;

  /// Accepts `derive(purpose)` too, for all that the first token may do. After a reload that is
  /// the key of the new first token. An empty `purpose` adds nothing.
  void accept_derived(std::string purpose);

  /// All that it accepts.
  [[nodiscard]] const std::vector<std::string>& secrets() const { return secrets_; }

  /// The value of the `authorization` metadata.
  [[nodiscard]] std::string authorization() const;

  /// Only digests are compared, so the time taken does not tell how much of a token was right.
  /// It finds those that have expired too.
  [[nodiscard]] std::optional<Grant> find(std::string_view authorization) const;

  [[nodiscard]] std::size_t size() const { return grants_.size(); }

 private:
  using Digest = std::array<unsigned char, 32>;

  static Digest digest_of(std::string_view text);
  static Tokens read(const std::string& path);

  std::string first_;
  std::vector<std::string> secrets_;
  std::map<Digest, Grant> grants_;
  std::string purpose_;
  std::string path_;
  Digest text_digest_{};
  /// Of the last `note_expiries`.
  WallTime checked_at_ = std::chrono::system_clock::now();
};

}  // namespace farside::services
