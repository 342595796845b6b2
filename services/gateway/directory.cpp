#include "gateway/directory.hpp"

#include <algorithm>
#include <farside/error.hpp>

#include "common/names.hpp"
#include "gateway/status_error.hpp"

namespace farside::services {
namespace {

bool still_exposed(const ResolvedExposure& reachable) {
  try {
    const std::shared_ptr<ClientConnection> connection = reachable.pools.front()->pick();
    const Capability capability{reachable.exposure().handle(), reachable.location.read_key()};
    return !connection->finish(connection->probe(capability)).error;
  } catch (const Error&) {
    return false;
  }
}

ClientPort port_from(const v1::GuestPort& given) {
  ClientPort port{
      .host = given.host(), .port = given.port(), .writes = !given.writer_secret().empty()};
  (port.writes ? given.writer_secret() : given.reader_secret())
      .copy(reinterpret_cast<char*>(port.secret.data()), port.secret.size());
  return port;
}

}  // namespace

std::string ResolvedExposure::title() const {
  const std::string& name = exposure().name();
  return concat(name.empty() ? "" : quote(name) + " of ", "job ", quote(job));
}

int ResolvedExposure::owner_with(int rank) const {
  const auto& owners = exposure().owners();
  const auto found = std::partition_point(
      owners.begin(), owners.end(), [&](const v1::Owner& owner) { return owner.rank() < rank; });
  if (found == owners.end() || found->rank() != rank) {
    refuse(absl::StatusCode::kOutOfRange, title(), " has no rank ", rank);
  }
  return static_cast<int>(found - owners.begin());
}

std::shared_ptr<const ResolvedExposure> Directory::find(const std::string& job,
                                                        const std::string& name,
                                                        std::uint64_t handle) {
  std::shared_ptr<const ResolvedExposure> known = remembered({job, name});
  if (known && (handle == 0 ? still_exposed(*known) : handle == known->exposure().handle())) {
    return known;
  }
  return look_up(job, name, handle);
}

std::shared_ptr<const ResolvedExposure> Directory::look_up(const std::string& job,
                                                           const std::string& name,
                                                           std::uint64_t handle) {
  v1::LocateExposuresRequest request;
  request.set_job(job);
  request.set_name(name);
  v1::LocateExposuresResponse response = control_.call(request);
  auto& found = *response.mutable_locations();
  if (found.empty() && name.empty()) {
    refuse(absl::StatusCode::kPermissionDenied, "job ", quote(job),
           " accepts no messages from guests");
  }
  if (found.empty()) {
    refuse(absl::StatusCode::kNotFound, "job ", quote(job), " exposes nothing called ",
           quote(name));
  }
  if (handle == 0 && found.size() > 1) {
    refuse(absl::StatusCode::kFailedPrecondition, found.size(), " teams of job ", quote(job),
           " expose something called ", quote(name), "; give the handle of one");
  }
  for (v1::Location& location : found) {
    if (handle == 0 || handle == location.exposure().handle()) {
      return remember({job, name}, std::move(location));
    }
  }
  refuse(absl::StatusCode::kFailedPrecondition, "the handle of ", quote(name), " of job ",
         quote(job), " is from an earlier attempt or exposure; look the name up again");
}

std::shared_ptr<const ResolvedExposure> Directory::remembered(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  found->second.used = true;
  return found->second.reachable;
}

std::shared_ptr<const ResolvedExposure> Directory::remember(const Key& key, v1::Location location) {
  const auto reachable = std::make_shared<ResolvedExposure>();
  reachable->job = key.first;
  reachable->location = std::move(location);
  const std::lock_guard lock(mutex_);
  for (const v1::GuestPort& given : reachable->location.ports()) {
    const ClientPort port = port_from(given);
    std::weak_ptr<RankConnectionPool>& shared = pools_[port];
    std::shared_ptr<RankConnectionPool> pool = shared.lock();
    if (!pool) shared = pool = std::make_shared<RankConnectionPool>(port);
    reachable->pools.push_back(std::move(pool));
  }
  Entry& entry = entries_[key];
  entry.used = true;
  entry.replaced.emplace_back(std::exchange(entry.reachable, reachable));
  std::erase_if(entry.replaced, [](const auto& earlier) { return earlier.expired(); });
  return reachable;
}

void Directory::forget_all() {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, entry] : std::exchange(entries_, {})) {
    entry.reachable->forgotten = true;
    for (const auto& each : entry.replaced) {
      if (const auto earlier = each.lock()) earlier->forgotten = true;
    }
  }
}

void Directory::sweep() {
  const std::lock_guard lock(mutex_);
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    // A long call asks once, and has the exposure in hand.
    std::erase_if(entry->second.replaced, [](const auto& earlier) { return earlier.expired(); });
    const bool used = std::exchange(entry->second.used, false) ||
                      entry->second.reachable.use_count() > 1 || !entry->second.replaced.empty();
    entry = used ? std::next(entry) : entries_.erase(entry);
  }
  std::erase_if(pools_, [](const auto& entry) { return entry.second.expired(); });
}

}  // namespace farside::services
