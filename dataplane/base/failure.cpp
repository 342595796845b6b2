#include "base/failure.hpp"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <system_error>

namespace farside {
namespace {

int signing_rank = Error::kNoRank;

std::string signature() {
  return concat("rank ", signing_rank, " (", host_name(), ", pid ", getpid(), "): ");
}

/// Empty unless this process has as many mappings as the kernel allows, or would with a few more.
std::string describe_mapping_limit() {
  constexpr long kSlack = 8;
  long limit = 0;
  std::ifstream("/proc/sys/vm/max_map_count") >> limit;
  std::ifstream maps("/proc/self/maps");
  if (limit == 0 || std::count(std::istreambuf_iterator(maps), {}, '\n') + kSlack < limit)
    return {};
  return concat("; the limit on a process's mappings (sysctl vm.max_map_count) is ", limit,
                ", and each segment and team is one");
}

std::string describe_limit(int resource, std::string_view name) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return {};
  return concat("; the limit on ", name, " is ",
                resource == RLIMIT_NOFILE ? concat(limit.rlim_cur) : format_bytes(limit.rlim_cur));
}

}  // namespace

void sign_errors_as(int rank) { signing_rank = rank; }

Error local_error(ErrorCode code, const std::string& message) {
  if (signing_rank == Error::kNoRank) return {code, Error::kNoRank, message};
  return {code, signing_rank, signature() + message};
}

std::string_view without_signature(std::string_view message) {
  if (const std::string own = signature(); message.starts_with(own))
    message.remove_prefix(own.size());
  return message;
}

void fail_errno(std::string_view action, int number) {
  std::string limit;
  if (number == EMFILE) limit = describe_limit(RLIMIT_NOFILE, "open files (ulimit -n)");
  if (number == ENOMEM) limit = describe_mapping_limit();
  if (number == ENOMEM && limit.empty()) {
    limit = describe_limit(RLIMIT_AS, "address space (ulimit -v)");
  }
  if (number == EFBIG) limit = describe_limit(RLIMIT_FSIZE, "file size (ulimit -f)");
  const bool exhausted =
      number == EMFILE || number == ENFILE || number == ENOMEM || number == EFBIG;
  fail(exhausted ? ErrorCode::kExhausted : ErrorCode::kSystem, "cannot ", action, ": ",
       std::generic_category().message(number), limit);
}

ErrorCode code_of(const std::exception& error) noexcept {
  const auto* own = dynamic_cast<const Error*>(&error);
  return own == nullptr ? ErrorCode::kExhausted : own->code();
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

}  // namespace farside
