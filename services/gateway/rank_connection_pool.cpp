#include "gateway/rank_connection_pool.hpp"

#include <climits>

#include "gateway/limits.hpp"

namespace farside::services {

std::shared_ptr<ClientConnection> RankConnectionPool::pick() {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<ClientConnection> best;
  int least = INT_MAX;
  std::erase_if(connections_, [&](const std::shared_ptr<ClientConnection>& connection) {
    const std::optional<int> load = least == 0 ? INT_MAX : connection->load();
    if (load && *load < least) {
      best = connection;
      least = *load;
    }
    return !load;
  });
  if (least == 0 || connections_.size() == kMaxConnectionsToRank) return best;
  return connections_.emplace_back(std::make_shared<ClientConnection>(port_));
}

}  // namespace farside::services
