#include "common/names.hpp"

#include <absl/strings/escaping.h>
#include <google/protobuf/stubs/common.h>
#include <unistd.h>

#include "base/failure.hpp"
#include "base/random.hpp"
#include "bootstrap/messages.hpp"
#include "common/limits.hpp"

namespace farside::services {

bool is_utf8(std::string_view text) {
  return google::protobuf::internal::IsStructurallyValidUTF8(text.data(),
                                                             static_cast<int>(text.size()));
}

void check_name(std::string_view kind, std::string_view name) {
  if (name.empty()) fail(ErrorCode::kInvalidArgument, "the ", kind, " name is empty");
  if (name.size() > bootstrap::kMaxNameBytes) {
    fail(ErrorCode::kTooLarge, "the ", kind, " name has ", name.size(), " bytes; the limit is ",
         bootstrap::kMaxNameBytes);
  }
  if (!is_utf8(name)) {
    fail(ErrorCode::kInvalidArgument, "the ", kind, " name ", quote(name), " is not UTF-8");
  }
}

std::string plain_text(std::string_view text) {
  std::string line = printable(text.substr(0, kMaxTextBytes + 1));
  if (line.size() > kMaxTextBytes) {
    std::size_t cut = kMaxTextBytes - 3;
    while (cut > 0 && (line[cut] & 0xc0) == 0x80) --cut;  // Not inside a character.
    line.resize(cut);
    line += "...";
  }
  if (!is_utf8(line)) {
    for (char& byte : line) {
      if ((byte & 0x80) != 0) byte = '?';
    }
  }
  return line;
}

std::vector<std::string> cut_arguments(const std::vector<std::string>& words) {
  std::vector<std::string> kept;
  std::size_t bytes = 0;
  for (const std::string& word : words) {
    if (bytes >= kMaxTextBytes) {
      kept.emplace_back("...");
      break;
    }
    bytes += kept.emplace_back(plain_text(word)).size() + 8;
  }
  return kept;
}

std::string quote(std::string_view text) { return concat('\'', plain_text(text), '\''); }

std::string random_hex(std::size_t bytes) {
  std::string random(bytes, '\0');
  fill_random(std::as_writable_bytes(std::span(random)));
  return absl::BytesToHexString(random);
}

}  // namespace farside::services
