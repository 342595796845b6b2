// A rank in which UCX was loaded first, as under Debian's MPICH. `shared_ucx complains` logs as
// MPI's UCX would, `aborts` fails outside Farside, and `asserts` fails inside Farside's call of
// UCX.

#include <dlfcn.h>
#include <ucs/debug/log_def.h>

#include <cstdio>
#include <cstdlib>
#include <farside/farside.hpp>
#include <string_view>

namespace {
bool fails_in_progress = false;
}  // namespace

extern "C" {
int refused_setenv(const char* name, const char* /*value*/, int /*replace*/) __asm__("setenv");
int refused_setenv(const char* name, const char* /*value*/, int /*replace*/) {
  std::printf("setenv %s\n", name);
  return -1;
}

unsigned ucp_worker_progress(void* worker) {
  if (fails_in_progress) std::abort();
  static const auto real = reinterpret_cast<decltype(&ucp_worker_progress)>(
      dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), "ucp_worker_progress"));
  return real(worker);
}
}

int main(int /*argc*/, char** argv) {
  const std::string_view scene = argv[1];
  farside::Job job = farside::join();
  if (std::getenv("UCX_TCP_KEEPINTVL") != nullptr) std::puts("Farside's settings have stayed");
  if (job.rank() == 1) {
    ucs_log_dispatch("tcp_ep.c", 1, "", UCS_LOG_LEVEL_ERROR, &ucs_global_opts.log_component,
                     "a complaint of MPI's");
    if (scene == "aborts") std::abort();
    fails_in_progress = scene == "asserts";
    job.poll();
  }
  job.finish();
}
