// With SLOW_CONFIRMATIONS set, the thread that serves guests loses the CPU before each send.

#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string_view>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] ssize_t send(int socket, const void* bytes, size_t size,
                                                       int flags) {
  static const bool slow = std::getenv("SLOW_CONFIRMATIONS") != nullptr;
  if (std::array<char, 16> name{}; slow && prctl(PR_GET_NAME, name.data()) == 0 &&
                                   name.data() == std::string_view("farside-guests")) {
    usleep(100'000);
  }
  return sendto(socket, bytes, size, flags, nullptr, 0);
}
