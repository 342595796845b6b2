#include "gateway/rank_connection_pool.hpp"

#include <optional>

#include "base/failure.hpp"
#include "gateway/limits.hpp"

namespace farside::services {

void RankConnectionPool::use(detail::FunctionRef<void(ClientConnection&)> action) {
  struct Turn {
    explicit Turn(RankConnectionPool& owner) : pool(owner) {
      std::unique_lock lock(pool.mutex_);
      if (!pool.returned_.wait_for(lock, ClientConnection::kIoTimeout,
                                   [&] { return pool.in_use_ < kMaxConnectionsToRank; })) {
        fail(ErrorCode::kUnreachable, "it has not answered other calls for ",
             ClientConnection::kIoTimeout.count(), " s");
      }
      ++pool.in_use_;
      if (pool.idle_.empty()) return;
      connection = std::move(pool.idle_.back());
      pool.idle_.pop_back();
    }
    ~Turn() {
      const std::lock_guard lock(pool.mutex_);
      if (connection) pool.idle_.push_back(std::move(connection));
      --pool.in_use_;
      pool.returned_.notify_one();
    }
    RankConnectionPool& pool;
    std::unique_ptr<ClientConnection> connection;
  } turn(*this);

  // Found out beforehand, since a write that has been sent cannot be sent again.
  if (!turn.connection || !turn.connection->usable())
    turn.connection = std::make_unique<ClientConnection>(host_, port_);
  action(*turn.connection);
}

}  // namespace farside::services
