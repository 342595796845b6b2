#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace farside::services {

inline constexpr const char* kAuthorizationKey = "authorization";

/// The secrets that a server accepts. A client shows the first.
class Tokens {
 public:
  /// One token a line. Blank lines, `#` comments, a byte-order mark and white space at either end
  /// of a line are dropped. Throws an `Error` that names `source` and never holds a token.
  static Tokens parse(std::string_view text, std::string_view source);

  /// From `file` if given, else FARSIDE_TOKEN, else FARSIDE_TOKEN_FILE, else the user's own token
  /// file, which is made on first use. With `private_use` no other process has to know the token,
  /// so a user who has no writable home gets one that lasts as long as this process.
  static Tokens load(const std::optional<std::string>& file, bool private_use = false);

  /// The value of the `authorization` metadata.
  [[nodiscard]] std::string authorization() const;

  /// The time taken does not depend on how much of a token was right.
  [[nodiscard]] bool accepts(std::string_view authorization) const;

 private:
  std::vector<std::string> tokens_;
};

}  // namespace farside::services
