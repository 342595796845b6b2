#include "transport/ucx/error_hooks.hpp"

#include <ucs/debug/log_def.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "base/failure.hpp"

namespace farside::ucx {
namespace {

std::atomic<const TransportOptions*> hooked_options = nullptr;
std::atomic<bool> is_shared = false;

/// Null if what happens on this thread may be somebody else's business.
const TransportOptions* options_for_thread() {
  return is_shared && !OwnCall::active ? nullptr : hooked_options.load();
}

/// A UCX that was loaded first calls its own `ucs_fatal_error_format`, which ends in `abort`.
void on_abort(int number) {
  if (const TransportOptions* options = options_for_thread()) {
    options->on_fatal("UCX failed an assertion, which it has printed");
  }
  std::raise(number);
}

void catch_aborts() {
  struct sigaction action {};
  if (sigaction(SIGABRT, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = on_abort;
  action.sa_flags = SA_RESETHAND;
  sigaction(SIGABRT, &action, nullptr);
}

/// The errno that UCX's complaint is about, if a resource has run out that it cannot do without.
int shortage_in(std::string_view complaint) {
  const auto says = [&](std::string_view words) {
    return complaint.find(words) != std::string_view::npos;
  };
  if (says(std::strerror(EMFILE)) || says("maximal number of files")) return EMFILE;
  if (says("allocate memory pool") || says("pthread_create")) return ENOMEM;
  return 0;
}

/// Left alone UCX would go on to drop a connection, and the network or a peer would be blamed.
void give_up(const TransportOptions& options, const char* file, unsigned line, int shortage) {
  try {
    fail_errno(
        shortage == EMFILE ? "open one more file descriptor" : "get memory for a thread or buffers",
        shortage);
  } catch (const Error& error) {
    options.on_fatal(concat("UCX failed at ", file, ':', line, ": ", error.what()));
  }
}

ucs_log_func_rc_t filter_log(const char* file, unsigned line, const char* /*function*/,
                             ucs_log_level_t level, const ucs_log_component_config_t* /*component*/,
                             const char* format, va_list arguments) {
  const TransportOptions* options = options_for_thread();
  if (options == nullptr || level > UCS_LOG_LEVEL_WARN) return UCS_LOG_FUNC_RC_CONTINUE;
  std::array<char, 512> text{};
  va_list copy;
  va_copy(copy, arguments);
  std::vsnprintf(text.data(), text.size(), format, copy);
  va_end(copy);
  const std::string_view complaint = text.data();
  if (const int shortage = shortage_in(complaint)) give_up(*options, file, line, shortage);
  // A UCX that was loaded first has not read the setting against this.
  if (complaint.starts_with("unused env")) return UCS_LOG_FUNC_RC_STOP;
  const std::string_view source = file;
  const bool about_a_peer = source.ends_with("tcp_ep.c") || source.ends_with("tcp_cm.c") ||
                            source.ends_with("rc_verbs_iface.c") ||
                            source.ends_with("ib_mlx5_log.c") ||
                            (source.ends_with("sock.c") && complaint.starts_with("connect("));
  return about_a_peer && std::getenv("UCX_LOG_LEVEL") == nullptr ? UCS_LOG_FUNC_RC_STOP
                                                                 : UCS_LOG_FUNC_RC_CONTINUE;
}

}  // namespace

UcxErrorHooks::UcxErrorHooks(const TransportOptions& options, bool shared) {
  hooked_options = &options;
  is_shared = shared;
  if (shared) catch_aborts();
  ucs_log_push_handler(filter_log);
}

UcxErrorHooks::~UcxErrorHooks() { hooked_options = nullptr; }

}  // namespace farside::ucx

/// Stands in for UCX's own, which aborts, because this module comes before UCX's libraries in their
/// lookup order. UCX 1.13 fails an assertion when a peer dies while its connection is being set up,
/// and the survivor would be taken for the cause.
extern "C" [[noreturn, gnu::visibility("default"), gnu::format(printf, 4, 5)]] void
ucs_fatal_error_format(const char* file, unsigned line, const char* /*function*/,
                       const char* format, ...) {
  std::array<char, 1024> text{};
  const int used = std::snprintf(text.data(), text.size() / 2, "%.400s:%u: ", file, line);
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text.data() + used, text.size() - used, format, arguments);
  va_end(arguments);
  if (const farside::TransportOptions* options = farside::ucx::hooked_options) {
    options->on_fatal(farside::concat("UCX failed at ", text.data()));
  }
  std::fprintf(stderr, "UCX failed at %s\n", text.data());
  std::abort();
}
