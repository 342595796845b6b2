// farside token and backup.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "auth/token_file.hpp"
#include "base/failure.hpp"
#include "cli/commands.hpp"
#include "cli/output_file.hpp"
#include "cli/printing.hpp"
#include "client/admin_client.hpp"
#include "common/files.hpp"
#include "common/names.hpp"

namespace farside::services::cli {
namespace {

void append_token(const std::string& path, const std::string& line) {
  const std::string source = "the token file " + quote(path);
  const Fd file(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  if (!file) fail_errno("write " + source);
  flock(file.get(), LOCK_EX);
  const std::string before = read_small_file(path, source);
  const std::string added =
      concat(before.empty() || before.ends_with('\n') ? "" : "\n", line, '\n');
  // A service would keep its old tokens, and so never accept the new one.
  parse_token_file(before + added, source);
  if (write(file.get(), added.data(), added.size()) == std::ssize(added) &&
      fsync(file.get()) == 0) {
    return;
  }
  // Half a line could be a token with every scope.
  const int problem = errno != 0 ? errno : ENOSPC;
  std::ignore = ftruncate(file.get(), std::ssize(before));
  fail_errno("write " + source, problem);
}

}  // namespace

int make_token(const std::vector<std::pair<std::string, std::string>>& attributes,
               const std::optional<std::string>& file) {
  const std::string token = random_hex(32);
  std::string line = token;
  for (const auto& [key, given] : attributes) {
    std::string value(trim(given));
    for (std::size_t at = 0; (at = value.find(", ")) != std::string::npos;) value.erase(at + 1, 1);
    if (value.empty() || value != plain_text(value) || value.ends_with(',') ||
        value.find_first_of(" =\"'") != std::string::npos) {
      fail(ErrorCode::kInvalidArgument, "the ", key, ' ', quote(given),
           " cannot be in a token file: it is empty, or has a space, a quote or an =");
    }
    line += concat(' ', key, '=', value);
  }
  parse_token_file(line, "the new token");
  if (file) append_token(*file, line);
  print_line(file ? token : line);
  return 0;
}

int back_up_history(const AdminOptions& options, const std::string& file) {
  if (!options.control) fail(ErrorCode::kInvalidArgument, "backup needs --control HOST:PORT");
  // It has every job's arguments.
  umask(077);
  const OutputFile out(file);
  AdminClient::for_job(options).back_up([&](std::string_view data) { out.write(data); });
  out.commit();
  return 0;
}

}  // namespace farside::services::cli
