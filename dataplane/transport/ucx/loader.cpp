#include "transport/ucx/loader.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <deque>
#include <vector>

#include "base/failure.hpp"
#include "base/install_path.hpp"

namespace farside {
namespace {

/// Gives UCX its settings as variables. It reads some as it loads, and names others differently
/// from version to version everywhere but there.
///
/// `setenv` may free what another thread's `getenv` is reading. So `environ` points to a copy
/// meanwhile, which is never freed.
class UcxEnvironment {
 public:
  ~UcxEnvironment() {
    // After another thread's `setenv` the original may be gone.
    char** applied = copy_.entries.data();
    std::atomic_ref(environ).compare_exchange_strong(applied, original_);
  }

  void force(const char* name, const std::string& value) {
    std::erase_if(copy_.entries,
                  [&](std::string_view entry) { return entry.starts_with(concat(name, '=')); });
    copy_.entries.push_back(copy_.texts.emplace_back(concat(name, '=', value)).data());
  }
  /// Gives way to the user's.
  void suggest(const char* name, const std::string& value) {
    if (std::getenv(name) == nullptr) force(name, value);
  }
  void apply() {
    copy_.entries.push_back(nullptr);
    std::atomic_ref(environ).store(copy_.entries.data());
  }

 private:
  struct Copy {
    std::vector<char*> entries;
    std::deque<std::string> texts;
  };
  static Copy& lasting_copy() {
    static auto* const all = new std::deque<Copy>;
    Copy& copy = all->emplace_back();
    for (char** entry = environ; *entry != nullptr; ++entry) copy.entries.push_back(*entry);
    return copy;
  }

  char** original_ = environ;
  Copy& copy_ = lasting_copy();
};

void choose_load_settings(UcxEnvironment& variables, const UcxSetup& setup) {
  // The application's signal handlers are its own, and so is its standard output.
  variables.suggest("UCX_HANDLE_ERRORS", "none");
  variables.suggest("UCX_DEBUG_SIGNO", "0");
  variables.suggest("UCX_LOG_FILE", "stderr");
  // Without memory events UCX has no registration cache, which only RDMA devices need. With them
  // it patches mmap in the whole process.
  if (setup.rdma_ports.empty()) variables.suggest("UCX_MEM_EVENTS", "n");
}

void choose_tcp_settings(UcxEnvironment& variables, const UcxSetup& setup) {
  // Left alone UCX offers every interface, a container bridge that no peer can reach included.
  variables.suggest("UCX_NET_DEVICES", concat(setup.rdma_ports, setup.rdma_ports.empty() ? "" : ",",
                                              setup.tcp_interface));
  // From 1.16 it would drop the one that has been chosen, if that is a bridge.
  variables.suggest("UCX_TCP_BRIDGE_ENABLE", "y");
  if (!setup.ports.any()) variables.suggest("UCX_TCP_PORT_RANGE", setup.ports.text());
  // A whole packet in one TCP segment goes out in one system call, and is not reassembled.
  const std::string segment = concat(WireBuffer::kMaxBytes / 1024 + 1, 'k');
  variables.suggest("UCX_TCP_TX_SEG_SIZE", segment);
  variables.suggest("UCX_TCP_RX_SEG_SIZE", segment);
  // The agents decide when a host is lost. UCX's probes would end an idle connection after 28 s.
  variables.suggest("UCX_TCP_KEEPINTVL", "3600s");
}

void choose_rdma_settings(UcxEnvironment& variables) {
  // A packet with a small message is just over the default.
  variables.suggest("UCX_RC_TX_MIN_INLINE", "128");
  // A flush reads behind the writes, which orders them only on their own queue pair.
  variables.force("UCX_MAX_RMA_RAILS", "1");
  // When it runs out, UCX 1.13 aborts. Sessions notice silence, and a stopped rank may take any
  // time.
  variables.suggest("UCX_UD_TIMEOUT", "10000m");
  // Only the adapter notices that its own put or get is lost, and to Soft-RoCE the default of 7
  // means no limit.
  variables.suggest("UCX_RC_RETRY_COUNT", "6");
}

}  // namespace

std::unique_ptr<Transport> open_ucx_transport(const TransportOptions& options,
                                              const UcxSetup& setup) {
  const bool shared = dlopen("libucs.so.0", RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  UcxEnvironment variables;
  if (!shared) choose_load_settings(variables, setup);
  variables.suggest("UCX_WARN_UNUSED_ENV_VARS", "n");
  // Farside has its own shared memory.
  variables.suggest("UCX_TLS", "^sm");
  setup.tcp_interface.empty() ? variables.force("UCX_NET_DEVICES", setup.rdma_ports)
                              : choose_tcp_settings(variables, setup);
  if (!setup.rdma_ports.empty()) choose_rdma_settings(variables);
  variables.apply();
  return std::unique_ptr<Transport>(reinterpret_cast<decltype(&farside_make_transport)>(
      load_module(FARSIDE_UCX_MODULE, "farside_make_transport"))(options, setup, shared));
}

}  // namespace farside
