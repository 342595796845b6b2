#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/grant.hpp"

namespace farside::services {

inline constexpr const char* kAuthorizationKey = "authorization";

/// The secrets that a server accepts, and what each may do. A client shows the first.
class Tokens {
 public:
  /// One token a line: `SECRET [name=NAME] [scopes=read,join] [jobs=PATTERN,...]`. Blank lines, `#`
  /// comments, a byte-order mark and extra white space are dropped. Throws an `Error` that names
  /// `source` and never holds any of the text.
  /// With `may_revoke_all`, the text may be all comments.
  static Tokens parse(std::string_view text, std::string_view source, bool may_revoke_all = false);

  /// From `file` if given, else FARSIDE_TOKEN, else FARSIDE_TOKEN_FILE, else the user's own token
  /// file, which is made on first use. With `private_use` no other process has to know the token,
  /// so a user who has no writable home gets one that lasts as long as this process.
  static Tokens load(const std::optional<std::string>& file, bool private_use = false);

  /// The tokens that the file holds now, if these came from a regular file and it has changed.
  /// Throws `Error` if it cannot be used.
  [[nodiscard]] std::optional<Tokens> reloaded() const;

  /// A secret that only holders of the first token can work out, and that gives nothing away about
  /// that token or the key for another `purpose`.
  [[nodiscard]] std::string derive(std::string_view purpose) const;

  /// Accepts `key` too, after a reload as well, for all that the first token may do.
  void add_key(std::string key);

  /// The value of the `authorization` metadata.
  [[nodiscard]] std::string authorization() const;

  /// The time taken depends neither on how much of a token was right nor on which one was.
  [[nodiscard]] std::optional<Grant> find(std::string_view authorization) const;

  [[nodiscard]] std::size_t size() const { return entries_.size(); }

 private:
  using Digest = std::array<unsigned char, 32>;
  struct Entry {
    Digest digest;
    Grant grant;
  };

  static Digest digest_of(std::string_view text);
  static Tokens read(const std::string& path, bool may_revoke_all = false);

  std::string first_;
  std::vector<Entry> entries_;
  std::string key_;
  std::string path_;
  Digest text_digest_{};
};

}  // namespace farside::services
