// prometheus-cpp's own server has no room for a page that is not metrics, so this uses the HTTP
// library under it.
#include "common/metrics_server.hpp"

#include <civetweb.h>
#include <prometheus/text_serializer.h>

#include <array>
#include <mutex>
#include <thread>

#include "base/failure.hpp"

namespace farside::services {

struct MetricsServer::Pages {
  static int answer(mg_connection* connection) {
    const mg_request_info& request = *mg_get_request_info(connection);
    Pages& pages = *static_cast<Pages*>(request.user_data);
    const std::string_view path = request.local_uri;
    const char* type = nullptr;
    std::string body;
    // A slow reader must not hold the lock.
    if (const std::lock_guard lock(pages.mutex); path == "/metrics" && pages.sources.metrics) {
      type = "text/plain; version=0.0.4; charset=utf-8";
      body = prometheus::TextSerializer().Serialize(pages.sources.metrics());
    } else if (path == "/targets" && pages.sources.targets) {
      type = "application/json";
      body = pages.sources.targets();
    }
    if (type == nullptr) {
      mg_send_http_error(connection, 404, "the metrics are at /metrics");
      return 404;
    }
    mg_send_http_ok(connection, type, std::ssize(body));
    if (std::string_view(request.request_method) != "HEAD") {
      mg_write(connection, body.data(), body.size());
    }
    return 200;
  }

  std::mutex mutex;
  Sources sources;
};

MetricsServer::MetricsServer(Address address, Sources sources) : address_(std::move(address)) {
  check_can_listen(address_, "metrics");
  pages_ = std::make_shared<Pages>();
  pages_->sources = std::move(sources);
  const std::string wanted = address_.text();
  auto options = std::to_array<const char*>({"listening_ports", wanted.c_str(), "num_threads", "2",
                                             "request_timeout_ms", "10000", nullptr});
  const mg_callbacks callbacks{.begin_request = Pages::answer};
  server_ = mg_start(&callbacks, pages_.get(), options.data());
  if (server_ == nullptr) fail(ErrorCode::kSystem, "cannot listen on ", wanted, " for metrics");
  mg_server_port taken{};
  mg_get_server_ports(server_, 1, &taken);
  address_.port = taken.port;
}

MetricsServer::~MetricsServer() {
  const std::lock_guard lock(pages_->mutex);
  pages_->sources = {};
  // Stopping the HTTP server takes up to 2 s, which every job's end would wait for.
  std::thread([server = server_, pages = pages_] { mg_stop(server); }).detach();
}

}  // namespace farside::services
