// Counts the system calls that move data, and the bytes copied, for operations of rank 0 on rank 1.
// Each rank prints "RANK NAME TURNS SENDS RECEIVES COPIED MILLISECONDS" for each kind.

#include <dlfcn.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <farside/farside.hpp>
#include <vector>

namespace {

std::atomic<long> sends = 0;
std::atomic<long> receives = 0;
std::atomic<long> copied = 0;

void* counted_move(void* to, const void* from, std::size_t bytes) {
  static const auto real =
      reinterpret_cast<void* (*)(void*, const void*, std::size_t)>(dlsym(RTLD_NEXT, "memmove"));
  copied += static_cast<long>(bytes);
  return real(to, from, bytes);
}

void count(farside::Job& job, const char* name, int turns, const auto& work) {
  // Ahead of the barrier, since rank 1 may serve the first turns before it has left that.
  const auto start = std::chrono::steady_clock::now();
  sends = receives = copied = 0;
  job.barrier();
  for (int turn = 0; turn < turns && job.rank() == 0; ++turn) work();
  job.quiesce();
  std::printf("%d %s %d %ld %ld %ld %ld\n", job.rank(), name, turns, sends.load(), receives.load(),
              copied.load(),
              (std::chrono::steady_clock::now() - start) / std::chrono::milliseconds(1));
}

}  // namespace

// These take the place of the C library's in the whole process. Calls that move nothing are
// waiting.
extern "C" {
ssize_t counted_send(int socket, const void* bytes, std::size_t count, int flags) __asm__("send");
ssize_t counted_send(int socket, const void* bytes, std::size_t count, int flags) {
  const ssize_t result = syscall(SYS_sendto, socket, bytes, count, flags, nullptr, 0);
  sends += result > 0 ? 1 : 0;
  return result;
}
ssize_t counted_recv(int socket, void* bytes, std::size_t count, int flags) __asm__("recv");
ssize_t counted_recv(int socket, void* bytes, std::size_t count, int flags) {
  const ssize_t result = syscall(SYS_recvfrom, socket, bytes, count, flags, nullptr, nullptr);
  receives += result > 0 ? 1 : 0;
  return result;
}
void* counted_memcpy(void* to, const void* from, std::size_t bytes) __asm__("memcpy");
void* counted_memcpy(void* to, const void* from, std::size_t bytes) {
  return counted_move(to, from, bytes);
}
void* counted_memmove(void* to, const void* from, std::size_t bytes) __asm__("memmove");
void* counted_memmove(void* to, const void* from, std::size_t bytes) {
  return counted_move(to, from, bytes);
}
}

int main() {
  farside::Job job = farside::join();
  std::vector<long> block(512 * 1024);
  const auto far = job.allocate<long>(block.size()).at(1);
  const auto echo = job.define("echo", [](int /*from*/, long value) { return value; });
  count(job, "request", 1000, [&] { std::ignore = echo.call(1, 1).get(); });
  count(job, "put", 1000, [&] {
    job.put(far, 1L);
    job.flush(1);
  });
  count(job, "add", 1000, [&] {
    job.atomic_add(far, 1L);
    job.flush();
  });
  count(job, "get", 1000, [&] { std::ignore = job.get(far); });
  count(job, "fetch_add", 1000, [&] { std::ignore = job.fetch_add(far, 1); });
  count(job, "put_4m", 20, [&] {
    job.put(far, block);
    job.flush(1);
  });
  count(job, "get_4m", 20, [&] { job.get(far, block); });
  job.finish();
}
