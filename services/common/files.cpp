#include "common/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/failure.hpp"
#include "base/fd.hpp"

namespace farside::services {

std::string read_small_file(const std::string& path, std::string_view what) {
  constexpr std::size_t kMaxFileBytes = 1024 * 1024;
  const std::string action = concat("read ", what);
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail_errno(action);
  std::string text;
  std::string block(4096, '\0');
  while (const ssize_t length = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()))) {
    if (length < 0) fail_errno(action);
    text.append(block, 0, length);
    if (text.size() > kMaxFileBytes) {
      fail(ErrorCode::kTooLarge, what, " is larger than ", format_bytes(kMaxFileBytes));
    }
  }
  return text;
}

}  // namespace farside::services
