#pragma once

#include <absl/status/status.h>

#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "common/address.hpp"
#include "common/time.hpp"

namespace farside::services {

/// The lines of a service's log that say who has done what, or was refused. Refusals and writes are
/// limited for each token, or for each address that has none, so one caller's flood hides nobody
/// else's. Thread-safe.
class AuditLog {
 public:
  using Log = std::function<void(const std::string&)>;

  /// An action, such as an abort, is never left out.
  enum class Kind { kRefusal, kWrite, kAction };

  struct Entry {
    Kind kind;
    std::string what;
    /// The token's name. Empty if the caller has none that is known.
    std::string token;
    Address peer;
    absl::Status result;
  };

  static constexpr int kBurst = 100;
  static constexpr int kPerSecond = 10;
  /// Further addresses share one allowance.
  static constexpr std::size_t kMaxCallers = 256;

  explicit AuditLog(Log log) : log_(std::move(log)) {}
  ~AuditLog() { flush(); }

  void add(const Entry& entry, TimePoint now);
  void add(const std::string& line) const { log_("audit: " + line); }

  /// Says how many lines have been left out since the last time.
  void flush();

 private:
  struct Allowance {
    /// When it has its whole burst again.
    TimePoint full_at;
    std::uint64_t left_out = 0;
  };

  bool allows(const Entry& entry, TimePoint now);

  Log log_;
  std::mutex mutex_;
  /// By what the lines are, and whose.
  std::map<std::string, Allowance> allowances_;
};

}  // namespace farside::services
