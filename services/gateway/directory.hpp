#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "gateway/control_connection.hpp"
#include "gateway/rank_connection_pool.hpp"

namespace farside::services {

/// An exposure, with the way to each of its owners.
struct ResolvedExposure {
  std::string job;
  v1::Location location;
  std::vector<std::shared_ptr<RankConnectionPool>> pools;
  /// Set by `Directory::forget_all`. Its keys are then not to be used.
  mutable std::atomic<bool> forgotten = false;

  [[nodiscard]] const v1::Exposure& exposure() const { return location.exposure(); }
  /// `'temperature' of job 'heat'`.
  [[nodiscard]] std::string title() const;
  /// The place of one of the job's ranks among the owners. Throws a `StatusError` for another.
  [[nodiscard]] int owner_with(int rank) const;
};

/// Remembers what the control service has said of exposures, so that calls neither wait for it nor
/// need it to be there. Ranks refuse what is out of date. Thread-safe; it throws `StatusError`s.
class Directory {
 public:
  explicit Directory(ControlConnection& control) : control_(control) {}

  /// With a handle of 0, whatever has the name now. The empty name is for tagged messages.
  std::shared_ptr<const ResolvedExposure> find(const std::string& job, const std::string& name,
                                               std::uint64_t handle);

  /// As `find`, but it asks the control service.
  std::shared_ptr<const ResolvedExposure> look_up(const std::string& job, const std::string& name,
                                                  std::uint64_t handle);

  /// Forgets what has not been used since the last sweep, and closes its connections.
  void sweep();

  /// For when the gateway's own token has been removed or changed.
  void forget_all();

 private:
  using Key = std::pair<std::string, std::string>;
  struct Entry {
    std::shared_ptr<const ResolvedExposure> reachable;
    bool used = true;
    /// Earlier answers for the name, which calls in progress may hold.
    std::vector<std::weak_ptr<const ResolvedExposure>> replaced;
  };

  std::shared_ptr<const ResolvedExposure> remembered(const Key& key);
  std::shared_ptr<const ResolvedExposure> remember(const Key& key, v1::Location location);

  ControlConnection& control_;
  std::mutex mutex_;
  /// By job and name.
  std::map<Key, Entry> entries_;
  std::map<ClientPort, std::weak_ptr<RankConnectionPool>> pools_;
};

}  // namespace farside::services
