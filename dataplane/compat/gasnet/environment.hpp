#pragma once

#include <farside/farside.hpp>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// Node 0's environment as it was in `gasnet_init`. All nodes get the names. The values may be
/// secrets, so they stay in a segment of node 0, from which a node gets one when it is asked for.
class Environment {
 public:
  /// Collective.
  explicit Environment(const Job& job);

  /// Null if it is not set. Any thread may call it, and the text lasts as long as this object.
  char* find(const char* name);

 private:
  struct Variable {
    std::uint64_t offset;
    std::uint64_t bytes;
    std::optional<std::string> value = std::nullopt;
  };

  const Job& job_;
  Segment<char> values_;
  /// Guards each `value`.
  std::mutex mutex_;
  std::map<std::string, Variable, std::less<>> variables_;
};

}  // namespace farside::gasnet
#pragma GCC visibility pop
