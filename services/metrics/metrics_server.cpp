// prometheus-cpp's own server has no room for a page that is not metrics, and Debian builds the
// HTTP library under it without IPv6.
#include "metrics/metrics_server.hpp"

#include <absl/strings/strip.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <prometheus/text_serializer.h>

#include <string_view>

#include "base/failure.hpp"
#include "base/socket.hpp"

namespace farside::services {
namespace {

struct Page {
  unsigned status = MHD_HTTP_OK;
  const char* type = "text/plain; version=0.0.4; charset=utf-8";
  std::string body;
};

MetricsServer::Caller caller_of(MHD_Connection* connection) {
  const char* token = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization");
  const std::string host = number_of(
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
  // That is how a socket for both families spells an IPv4 address.
  return {token == nullptr ? "" : token, std::string(absl::StripPrefix(host, "::ffff:"))};
}

Page make_page(const MetricsServer::Sources& sources, std::string_view path,
               const MetricsServer::Caller& caller) {
  try {
    if (path == "/metrics") {
      return {.body = prometheus::TextSerializer().Serialize(sources.metrics(caller))};
    }
    if (path == "/targets" && sources.targets) {
      return {.type = "application/json", .body = sources.targets(caller)};
    }
    return {.status = MHD_HTTP_NOT_FOUND, .body = "the metrics are at /metrics\n"};
  } catch (const Error& error) {
    return {.status = error.code() == ErrorCode::kDenied ? 403U : 500U,
            .body = concat(error.what(), '\n')};
  }
}

MHD_Result answer(void* sources, MHD_Connection* connection, const char* path,
                  const char* /*method*/, const char* /*version*/, const char* /*upload*/,
                  std::size_t* /*upload_bytes*/, void** /*state*/) noexcept {
  Page page =
      make_page(*static_cast<MetricsServer::Sources*>(sources), path, caller_of(connection));
  MHD_Response* response =
      MHD_create_response_from_buffer(page.body.size(), page.body.data(), MHD_RESPMEM_MUST_COPY);
  MHD_add_response_header(response, "Content-Type", page.type);
  MHD_add_response_header(response, "Connection", "close");
  const MHD_Result result = MHD_queue_response(connection, page.status, response);
  MHD_destroy_response(response);
  return result;
}

}  // namespace

MetricsServer::MetricsServer(Address address, Sources sources)
    : address_(std::move(address)), sources_(std::move(sources)) {
  // Callers past these wait in the kernel, where they hold none of this process's descriptors.
  constexpr unsigned kMaxConnections = 4;
  constexpr unsigned kIdleSeconds = 10;
  const std::string action = concat("listen on ", address_.text(), " for metrics");
  for (BoundSocket& bound : bind_sockets(address_, "metrics")) {
    if (listen(bound.socket.get(), SOMAXCONN) != 0) fail_errno(action);
    // Of a name with both kinds of address, the IPv4 one, which more clients reach.
    const bool shown = servers_.empty() || bound.address.host.find(':') == std::string::npos;
    if (shown && !address_.is_wildcard()) address_.host = bound.address.host;
    address_.port = bound.address.port;
    servers_.emplace_back(
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr, answer,
                         &sources_, MHD_OPTION_LISTEN_SOCKET, bound.socket.release(),
                         MHD_OPTION_CONNECTION_LIMIT, kMaxConnections,
                         MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds, MHD_OPTION_END),
        MHD_stop_daemon);
    if (!servers_.back()) fail_errno(action);
  }
}

}  // namespace farside::services
