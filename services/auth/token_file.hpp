#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "auth/grant.hpp"

namespace farside::services {

struct TokenLine {
  std::string token;
  Grant grant;
};

/// One token a line, and then any of `name=NAME`, `scopes=read,join`, `jobs=PATTERN,...`,
/// `max-jobs=N`, `max-ranks=N` and `expires=DATE`. Blank lines, `#`
/// comments, a byte-order mark and extra white space are dropped. A line that may be a slip, such
/// as a heading or the rest of the line above, is refused: it would be a token with every scope.
/// Throws an `Error` that names `source` and the line, and never holds any of the text.
std::vector<TokenLine> parse_token_file(std::string_view text, std::string_view source);

}  // namespace farside::services
