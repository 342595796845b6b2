#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/bytes.hpp"

namespace farside {

/// Puts one peer's frames back in the order sent, which UCX keeps on one lane but does not promise.
class Resequencer {
 public:
  /// Calls `consume(head, body)` for every frame whose turn has now come.
  template <class Consume>
  void accept(std::uint32_t sequence, Bytes head, Bytes body, Consume consume) {
    if (sequence != expected_) [[unlikely]] {
      early_[sequence] = {{head.begin(), head.end()}, {body.begin(), body.end()}};
      return;
    }
    consume(head, body);
    while (auto next = early_.extract(++expected_)) consume(next.mapped().head, next.mapped().body);
  }

 private:
  struct Frame {
    std::vector<std::byte> head;
    std::vector<std::byte> body;
  };

  std::uint32_t expected_ = 0;
  std::map<std::uint32_t, Frame> early_;
};

}  // namespace farside
