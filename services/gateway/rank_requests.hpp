#pragma once

#include <farside/detail/function_ref.hpp>
#include <map>
#include <memory>
#include <vector>

#include "gateway/directory.hpp"

namespace farside::services {

/// Requests to ranks that are in flight together. Those to one rank are applied in order.
class RankRequests {
 public:
  using Submit = detail::FunctionRef<SeqNo(ClientConnection&, const Capability&)>;

  /// Sets `may_have_written` when a write has been applied, in whole or part, or may have been.
  RankRequests(Directory& directory, bool& may_have_written)
      : directory_(directory), may_have_written_(may_have_written) {}
  RankRequests(const RankRequests&) = delete;
  RankRequests& operator=(const RankRequests&) = delete;
  /// Waits for those in flight, so it must go before their buffers.
  ~RankRequests() { wait(); }

  void start(std::shared_ptr<const ResolvedExposure> target, int owner, bool writes, Submit submit);
  /// Waits for all, and throws the failure of the first that has failed.
  void finish();

 private:
  struct InFlight {
    std::shared_ptr<const ResolvedExposure> target;
    int owner;
    bool writes;
    ClientConnection* connection;
    SeqNo seq;
  };
  using Failure = std::pair<InFlight, Error>;

  std::optional<Failure> wait();
  [[noreturn]] void raise(const ResolvedExposure& target, int owner, const Error& error);

  Directory& directory_;
  bool& may_have_written_;
  std::vector<InFlight> in_flight_;
  std::map<const RankConnectionPool*, std::shared_ptr<ClientConnection>> connections_;
};

}  // namespace farside::services
