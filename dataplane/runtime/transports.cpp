#include "runtime/transports.hpp"

#include <algorithm>
#include <sstream>

#include "base/failure.hpp"
#include "base/interfaces.hpp"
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

}  // namespace

OpenedTransports open_transports(
    const Settings& settings, const std::string& local_address,
    const std::function<TransportOptions(TransportKind)>& options_for) {
  using Choice = Settings::Transport;
  const Devices devices(local_address);
  const bool has_rdma = !devices.rdma_ports.empty() && settings.transport != Choice::kTcp;
  OpenedTransports opened{.devices =
                              concat(has_rdma ? devices.rdma_ports + "," : "", devices.interface)};
  if (settings.transport == Choice::kUcx) {
    opened.transports.push_back(
        open_ucx_transport(options_for(TransportKind::kUcx),
                           {has_rdma ? devices.rdma_ports : devices.interface,
                            !has_rdma || text_setting("UCX_NET_DEVICES"), settings.ports}));
    return opened;
  }
  if (has_rdma) {
    auto ucx = open_ucx_transport(options_for(TransportKind::kUcx),
                                  {devices.rdma_ports, false, settings.ports});
    // UCX_TLS may leave the adapters out.
    if (ucx->has_rdma()) opened.transports.push_back(std::move(ucx));
  }
  opened.transports.push_back(open_tcp_transport(
      options_for(TransportKind::kTcp), devices.address,
      settings.ports.any() ? port_range_setting("UCX_TCP_PORT_RANGE") : settings.ports));
  return opened;
}

}  // namespace farside
