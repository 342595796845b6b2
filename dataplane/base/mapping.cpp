#include "base/mapping.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "base/failure.hpp"

namespace farside {

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

Mapping::Mapping(const Fd& file, std::uint64_t offset, std::size_t bytes) {
  if (bytes == 0) return;
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(),
                       static_cast<off_t>(offset));
  if (address == MAP_FAILED) {
    const int number = errno;
    fail_errno(concat("map ", format_bytes(bytes), " of shared memory"), number);
  }
  data_ = static_cast<std::byte*>(address);
  size_ = bytes;
}

Mapping::Mapping(std::size_t bytes) {
  if (bytes == 0) return;
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) {
    const int number = errno;
    fail_errno(concat("map ", format_bytes(bytes)), number);
  }
  data_ = static_cast<std::byte*>(address);
  size_ = bytes;
}

bool Mapping::revoke() noexcept {
  return mmap(data_, size_, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
              0) != MAP_FAILED;
}

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, size_);
}

}  // namespace farside
