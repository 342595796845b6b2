#pragma once

#include <cstddef>
#include <cstdint>
#include <farside/request.hpp>
#include <list>
#include <utility>
#include <vector>

namespace farside::compat {

/// Requests that are under way, oldest first, each with the elements that it borrows. They are
/// numbered from 1.
template <class Element>
class Pending {
 public:
  static constexpr std::uint64_t kAll = UINT64_MAX;

  /// Returns its number. Waits for the oldest where a program starts many and completes none.
  std::uint64_t add(Request request, std::vector<Element> borrowed = {}) {
    bytes_ += borrowed.size() * sizeof(Element);
    entries_.push_back({request, std::move(borrowed)});
    while (entries_.size() > 1 && (entries_.size() > kMaxEntries || bytes_ > kMaxBytes)) {
      wait(completed_ + 1);
    }
    return completed_ + entries_.size();
  }

  /// Whether all up to number `last` are complete.
  [[nodiscard]] bool test(std::uint64_t last = kAll) {
    for (; has_up_to(last); drop_oldest()) {
      if (!entries_.front().request.test()) return false;
    }
    return true;
  }

  void wait(std::uint64_t last = kAll) {
    for (; has_up_to(last); drop_oldest()) entries_.front().request.wait();
  }

 private:
  static constexpr std::size_t kMaxEntries = 4096;
  static constexpr std::size_t kMaxBytes = 4 << 20;

  struct Entry {
    Request request;
    std::vector<Element> borrowed;
  };

  [[nodiscard]] bool has_up_to(std::uint64_t last) const {
    return !entries_.empty() && completed_ < last;
  }
  void drop_oldest() {
    bytes_ -= entries_.front().borrowed.size() * sizeof(Element);
    entries_.pop_front();
    ++completed_;
  }

  std::list<Entry> entries_;
  std::uint64_t completed_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace farside::compat
