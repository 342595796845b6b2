#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/metrics.hpp"
#include "farside/v1/job.pb.h"
#include "host/board.hpp"

namespace farside::services {

/// Reads the status pages of this host's ranks, without their help. Thread-safe.
class StatusView {
 public:
  explicit StatusView(std::string job) : job_(std::move(job)) {}

  /// Once the job has started. `ranks` are this host's, ascending.
  void attach(const Fd& board, std::vector<int> ranks);

  [[nodiscard]] v1::Usage usage() const;
  [[nodiscard]] Metrics metrics() const;

 private:
  [[nodiscard]] std::span<host::StatusPage> pages() const;

  std::string job_;
  mutable std::mutex mutex_;
  std::optional<host::Board> board_;
  std::vector<int> ranks_;
};

}  // namespace farside::services
