/* Says which of the variables ASKED and UNASKED node 0 has sent, by watching its sockets. */

#include <gasnet.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../check.h"

static const char* const kValues[] = {"value that is asked for", "secret that is not"};
static int sent[2];

static void inspect(const char* bytes, size_t count) {
  for (int each = 0; each < COUNT(kValues); ++each) {
    const size_t length = strlen(kValues[each]);
    for (size_t at = 0; at + length <= count; ++at) {
      if (memcmp(bytes + at, kValues[each], length) == 0) {
        __atomic_store_n(&sent[each], 1, __ATOMIC_RELAXED);
      }
    }
  }
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t send(int socket, const void* bytes, size_t count, int flags) {
  inspect(bytes, count);
  return syscall(SYS_sendto, socket, bytes, count, flags, NULL, 0);
}

ssize_t sendmsg(int socket, const struct msghdr* message, int flags) {
  for (size_t part = 0; part < message->msg_iovlen; ++part) {
    inspect(message->msg_iov[part].iov_base, message->msg_iov[part].iov_len);
  }
  return syscall(SYS_sendmsg, socket, message, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

int main(int argc, char** argv) {
  const char* rank = getenv("FARSIDE_RANK");
  if (rank != NULL && strcmp(rank, "0") == 0) {
    setenv("ASKED", kValues[0], 1);
    setenv("UNASKED", kValues[1], 1);
  }
  CHECK(gasnet_init(&argc, &argv) == GASNET_OK && gasnet_attach(NULL, 0, 0, 0) == GASNET_OK);
  const char* asked = gasnet_getenv("ASKED");
  CHECK(strcmp(asked, kValues[0]) == 0 && gasnet_getenv("ASKED") == asked);
  gasnet_barrier(0, GASNET_BARRIERFLAG_ANONYMOUS);
  if (gasnet_mynode() == 0) printf("asked %d, unasked %d\n", sent[0], sent[1]);
  gasnet_exit(0);
}
