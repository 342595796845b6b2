#include "transport/ucx/loader.hpp"

#include <cstdlib>
#include <vector>

#include "base/failure.hpp"
#include "base/install_path.hpp"
#include "base/rdma_ports.hpp"

namespace farside {
namespace {

/// Sets variables that the user has not, for as long as it lives. UCX reads some of its settings
/// as it loads, and names others differently from version to version everywhere but here.
class EnvironmentDefaults {
 public:
  ~EnvironmentDefaults() {
    for (const char* name : added_) unsetenv(name);
  }

  void set(const char* name, const std::string& value) {
    if (std::getenv(name) != nullptr) return;
    setenv(name, value.c_str(), 0);
    added_.push_back(name);
  }

 private:
  std::vector<const char*> added_;
};

}  // namespace

std::unique_ptr<Transport> open_ucx_transport(const TransportOptions& options,
                                              const UcxDefaults& chosen) {
  EnvironmentDefaults defaults;
  // The application's signal handlers are its own.
  defaults.set("UCX_HANDLE_ERRORS", "none");
  defaults.set("UCX_DEBUG_SIGNO", "0");
  defaults.set("UCX_WARN_UNUSED_ENV_VARS", "n");
  // So is its standard output.
  defaults.set("UCX_LOG_FILE", "stderr");
  // Farside has its own shared memory.
  defaults.set("UCX_TLS", chosen.over_tcp ? "^sm" : "^sm,tcp");
  if (!chosen.ports.any()) defaults.set("UCX_TCP_PORT_RANGE", chosen.ports.text());

  const bool rdma = !RdmaPorts().usable.empty();
  // Without memory events UCX has no registration cache, which only RDMA devices need. With them
  // it patches mmap in the whole process.
  if (!rdma) defaults.set("UCX_MEM_EVENTS", "n");
  // Left alone UCX offers every interface, a container bridge that no peer can reach included.
  defaults.set("UCX_NET_DEVICES", chosen.devices);

  // A whole packet in one TCP segment goes out in one system call, and is not reassembled.
  const std::string segment = concat(WireBuffer::kMaxBytes / 1024 + 1, 'k');
  defaults.set("UCX_TCP_TX_SEG_SIZE", segment);
  defaults.set("UCX_TCP_RX_SEG_SIZE", segment);
  // The agents decide when a host is lost. UCX's probes would end an idle connection after 28 s.
  defaults.set("UCX_TCP_KEEPINTVL", "3600s");
  // A zero-copy send over TCP can abort the sender when its peer is killed.
  if (!rdma) defaults.set("UCX_ZCOPY_THRESH", "inf");

  return std::unique_ptr<Transport>(reinterpret_cast<decltype(&farside_make_transport)>(
      load_module(FARSIDE_UCX_MODULE, "farside_make_transport"))(options));
}

}  // namespace farside
