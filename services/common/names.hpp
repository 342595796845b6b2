#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace farside::services {

/// The test that protobuf applies to a string field: a message that fails it cannot be parsed.
bool is_utf8(std::string_view text);

/// Throws `Error` unless `name` is UTF-8, not empty and within the limit. `kind` is "job" or the
/// like.
void check_name(std::string_view kind, std::string_view name);

/// `text` as one line of valid UTF-8, cut at `kMaxTextBytes`: fit for a proto string or a terminal.
std::string plain_text(std::string_view text);

/// Each as `plain_text`, and no more than about `kMaxTextBytes` of all together.
std::vector<std::string> cut_arguments(const std::vector<std::string>& words);

/// `plain_text` in single quotes.
std::string quote(std::string_view text);

/// `bytes` bytes from the kernel's generator, in hexadecimal.
std::string random_hex(std::size_t bytes);

}  // namespace farside::services
