#pragma once

#include <cstdint>
#include <farside/request.hpp>
#include <list>
#include <vector>

namespace farside::core {

/// What an interface's handle stands for: requests that are under way, oldest first, each with the
/// elements that it borrows. They are numbered from 1. One thread at a time may use it.
template <class Element>
class RequestQueue {
 public:
  static constexpr std::uint64_t kAll = UINT64_MAX;

  /// To it a request is complete once that has reached `stage`.
  explicit RequestQueue(Stage stage = Stage::kComplete) noexcept : stage_(stage) {}

  /// Waits for the oldest where a program starts many and completes none.
  Status add(Request request, std::vector<Element> borrowed = {}) {
    bytes_ += borrowed.size() * sizeof(Element);
    entries_.push_back({request, std::move(borrowed)});
    while (entries_.size() > 1 && (entries_.size() > kMaxEntries || bytes_ > kMaxBytes)) {
      if (const Status status = wait(completed_ + 1); !status.ok()) return status;
    }
    return {};
  }
  /// The number of the one that was added last.
  [[nodiscard]] std::uint64_t newest() const noexcept { return completed_ + entries_.size(); }

  /// `complete` says whether all up to number `last` are. Both stop after one that has failed.
  Status test(bool& complete, std::uint64_t last = kAll, Polling polling = Polling::kOnce) {
    Status status;
    for (complete = true; status.ok() && has_up_to(last); drop_oldest()) {
      status = core::test(entries_.front().request, complete, stage_, polling);
      if (status.ok() && !complete) break;
    }
    return status;
  }
  Status wait(std::uint64_t last = kAll) {
    Status status;
    for (; status.ok() && has_up_to(last); drop_oldest())
      status = core::wait(entries_.front().request, stage_);
    return status;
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

  Stage stage_;
  std::list<Entry> entries_;
  std::uint64_t completed_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace farside::core
