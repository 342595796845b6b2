#include "base/fd.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/failure.hpp"

namespace farside {

Fd::~Fd() {
  if (number_ >= 0) close(number_);
}

Fd make_memfd(const char* name, std::uint64_t bytes) {
  Fd file(memfd_create(name, MFD_CLOEXEC));
  if (!file) fail_errno("create shared memory");
  grow_file(file, bytes);
  return file;
}

void grow_file(const Fd& file, std::uint64_t bytes) {
  if (bytes == 0) return;
  // Past this limit the kernel would kill the process with SIGXFSZ before it returned an error.
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  int result = EFBIG;
  if (bytes <= limit.rlim_cur) {
    do {
      result = posix_fallocate(file.get(), static_cast<off_t>(bytes - 1), 1);
    } while (result == EINTR);
  }
  if (result != 0) fail_errno(concat("grow shared memory to ", format_bytes(bytes)), result);
}

std::uint64_t file_size(const Fd& file) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0) fail_errno("read the size of shared memory");
  return static_cast<std::uint64_t>(status.st_size);
}

}  // namespace farside
