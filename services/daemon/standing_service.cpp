#include "daemon/standing_service.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include <csignal>
#include <mutex>

#include "base/process.hpp"

namespace farside::services {
namespace {

class WriterSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit WriterSink(const LogWriter& writer) : writer_(writer) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    writer_.write({line.data(), line.size()});
  }
  void flush_() override {}

  const LogWriter& writer_;
};

}  // namespace

StandingService::StandingService(const char* name_in_job)
    : in_job_(name_in_job != nullptr), signals_({SIGINT, SIGTERM, SIGHUP}), writer_(STDERR_FILENO) {
  // A history or a log that has reached `ulimit -f` is then an error of that write.
  std::signal(SIGXFSZ, SIG_IGN);
  raise_file_limit();
  const auto logger =
      std::make_shared<spdlog::logger>("farside", std::make_shared<WriterSink>(writer_));
  logger->set_pattern(in_job_ ? concat("farside: ", name_in_job, ": %v")
                              : "%Y-%m-%dT%H:%M:%S.%e%z %v");
  log_ = [logger](const std::string& line) { logger->info("{}", line); };
}

MetricsServer::Sources StandingService::with_own_metrics(MetricsServer::Sources sources) const {
  sources.metrics = [this, served = std::move(sources.metrics)](const auto& caller) {
    Metrics all = served(caller);
    Family("farside_log_dropped_lines_total", "Lines that standard error did not take.")
        .add({}, static_cast<double>(writer_.dropped()))
        .append_to(all);
    return all;
  };
  return sources;
}

void StandingService::keep_flushing(AuditLog& audit) {
  audit.flush();
  audit_timer_.start(std::chrono::seconds(5), [this, &audit] { keep_flushing(audit); });
}

int StandingService::wait_for_stop(TokenRefresher& refresher, const Address& address,
                                   const Tls& tls) {
  unsigned stop_signal = 0;
  const Watch watch(loop_, signals_.fd(), [&] {
    const unsigned number = signals_.next().ssi_signo;
    if (number == SIGHUP) return refresher.refresh();
    stop_signal = number;
  });
  log_(concat("listening on ", address.text(),
              tls.verify_clients ? " with mutual TLS" : " with TLS"));
  loop_.run_until([&] { return stop_signal != 0; });
  if (!in_job_) log_(concat("stopping on signal ", stop_signal));
  return 0;
}

}  // namespace farside::services
