#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "client/options.hpp"
#include "farside/v1/gateway.pb.h"

namespace farside::services {

/// Calls one gateway, and waits for the answers. A call that fails throws as `AdminClient`'s do.
class GatewayClient {
 public:
  /// The gateway that the options name, or else one that the job's control service knows.
  explicit GatewayClient(const MemoryOptions& options);
  ~GatewayClient();

  /// All of a job's, or the one with this name.
  [[nodiscard]] std::vector<v1::Exposure> list(const std::string& job,
                                               const std::string& name = "") const;
  void get(const v1::Region& region, const std::function<void(std::string_view)>& take) const;
  /// `fill` sets its argument to the next data, of at most `kPieceBytes`, and in the end to none.
  void put(const v1::Update& update, const std::function<void(std::string&)>& fill) const;

 private:
  struct Channel;
  std::unique_ptr<const Channel> channel_;
};

}  // namespace farside::services
