#include "transport/ucx/troubles.hpp"

#include <ucs/debug/log_def.h>

#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace farside::ucx {
namespace {

std::atomic<WireListener*> troubles_listener = nullptr;

ucs_log_func_rc_t filter_log(const char* file, unsigned /*line*/, const char* /*function*/,
                             ucs_log_level_t level, const ucs_log_component_config_t* /*component*/,
                             const char* message, va_list /*arguments*/) {
  const bool about_a_peer = std::string_view(file).ends_with("sock.c") &&
                            std::string_view(message).starts_with("connect(");
  return level == UCS_LOG_LEVEL_ERROR && about_a_peer && troubles_listener != nullptr
             ? UCS_LOG_FUNC_RC_STOP
             : UCS_LOG_FUNC_RC_CONTINUE;
}

}  // namespace

Troubles::Troubles(WireListener& listener) {
  troubles_listener = &listener;
  ucs_log_push_handler(filter_log);
}

Troubles::~Troubles() { troubles_listener = nullptr; }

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
  if (farside::WireListener* listener = farside::ucx::troubles_listener) {
    listener->on_broken(text.data());
  }
  std::fprintf(stderr, "UCX failed at %s\n", text.data());
  std::abort();
}
