#include "runtime/transports.hpp"

#include <algorithm>
#include <sstream>

#include "base/failure.hpp"
#include "base/interfaces.hpp"
#include "base/pinning.hpp"
#include "base/rdma_ports.hpp"
#include "transport/tcp/transport.hpp"
#include "transport/ucx/loader.hpp"

namespace farside {
namespace {

/// What this host has, narrowed by UCX_NET_DEVICES, which chooses for every transport.
struct Devices {
  explicit Devices(const std::string& local_address)
      : interface(interface_with_address(local_address)), address(local_address) {
    const std::string list = text_setting("UCX_NET_DEVICES").value_or("all");
    const bool leaves_out = list.starts_with('^');
    std::vector<std::string> names;
    std::istringstream text(list.substr(leaves_out ? 1 : 0));
    for (std::string name; std::getline(text, name, ',');) names.emplace_back(trim(name));
    const auto allows = [&](const std::string& device) {
      return list == "all" || (std::count(names.begin(), names.end(), device) != 0) != leaves_out;
    };
    for (const std::string& port : RdmaPorts().usable) {
      if (allows(port)) rdma_ports += concat(rdma_ports.empty() ? "" : ",", port);
    }
    if (allows(interface)) return;
    for (const InterfaceAddress& other : interface_addresses()) {
      if (!allows(other.interface) || (leaves_out && other.interface == "lo")) continue;
      interface = other.interface;
      address = address_of_interface(interface, local_address);
      return;
    }
    if (rdma_ports.empty()) {
      fail(ErrorCode::kInvalidArgument, "UCX_NET_DEVICES is '", printable(list),
           "', which leaves no network interface or RDMA port that is up on this host");
    }
  }

  std::string rdma_ports;
  std::string interface;
  std::string address;
};

/// What it may pin. Throws if that is too little for UCX's own buffers.
std::uint64_t require_pinning() {
  const std::uint64_t limit = raise_pinning_limit();
  if (limit < UcxSetup::kOwnPinnedBytes) {
    fail(ErrorCode::kExhausted, "the limit on locked memory (ulimit -l) is ", limit / 1024,
         " KiB, and RDMA needs ", UcxSetup::kOwnPinnedBytes / 1024, "; make it unlimited");
  }
  return limit;
}

/// For FARSIDE_TRANSPORT=ucx, which has UCX's TCP if there is no RDMA or UCX's variables ask for
/// it.
void open_chosen_ucx(const Settings& settings, const Devices& devices,
                     const TransportOptions& options, OpenedTransports& opened) {
  const bool has_ports = !devices.rdma_ports.empty();
  UcxSetup setup{.rdma_ports = devices.rdma_ports, .ports = settings.ports};
  if (has_ports)
    setup.pinning_limit = text_setting("UCX_TLS") ? raise_pinning_limit() : require_pinning();
  if (!has_ports || text_setting("UCX_NET_DEVICES") || text_setting("UCX_TLS"))
    setup.tcp_interface = devices.interface;
  opened.transports.push_back(open_ucx_transport(options, setup));
  if (const std::string first = address_of_interface(devices.interface, devices.address);
      !opened.transports.front()->has_rdma() && first != devices.address) {
    opened.warning = concat("listens at ", first, " and not at ", devices.address,
                            ", since UCX takes the first address of ", devices.interface,
                            "; without FARSIDE_TRANSPORT=ucx it would not");
  }
}

void try_rdma(const Devices& devices, const TransportOptions& options, OpenedTransports& opened) {
  try {
    auto ucx = open_ucx_transport(
        options, {.rdma_ports = devices.rdma_ports, .pinning_limit = require_pinning()});
    if (!ucx->has_rdma())
      fail(ErrorCode::kSystem, "UCX has no reliable transport there; see UCX_TLS");
    opened.transports.push_back(std::move(ucx));
  } catch (const Error& error) {
    opened.warning =
        concat("uses TCP and not ", devices.rdma_ports, ": ", without_signature(error.what()));
  }
}

}  // namespace

OpenedTransports open_transports(
    const Settings& settings, const std::string& local_address,
    const std::function<TransportOptions(TransportKind)>& options_for) {
  using Choice = Settings::Transport;
  const Devices devices(local_address);
  OpenedTransports opened{.devices = devices.interface};
  if (settings.transport == Choice::kUcx) {
    open_chosen_ucx(settings, devices, options_for(TransportKind::kUcx), opened);
  } else if (settings.transport == Choice::kAuto && !devices.rdma_ports.empty()) {
    try_rdma(devices, options_for(TransportKind::kUcx), opened);
  }
  if (!opened.transports.empty()) {
    if (!opened.transports.front()->has_rdma()) return opened;
    opened.rdma_ports = devices.rdma_ports;
    opened.devices = concat(devices.rdma_ports, ',', devices.interface);
  }
  opened.transports.push_back(open_tcp_transport(
      options_for(TransportKind::kTcp), devices.address,
      settings.ports.any() ? port_range_setting("UCX_TCP_PORT_RANGE") : settings.ports));
  return opened;
}

}  // namespace farside
