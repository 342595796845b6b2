#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace farside::bootstrap {

/// The entries of the exchange of addresses that this rank has asked its agent for. Thread-safe.
class AddressBook {
 public:
  /// True the first time.
  bool note_question(int rank) {
    const std::lock_guard held(mutex_);
    return entries_.try_emplace(rank).second;
  }
  void add(int rank, std::string entry) {
    const std::lock_guard held(mutex_);
    if (std::optional<std::string>& known = entries_[rank]; !known) known = std::move(entry);
  }
  /// It stays valid.
  [[nodiscard]] std::optional<std::string_view> find(int rank) const {
    const std::lock_guard held(mutex_);
    const auto found = entries_.find(rank);
    if (found == entries_.end()) return std::nullopt;
    return found->second;
  }

 private:
  mutable std::mutex mutex_;
  std::unordered_map<int, std::optional<std::string>> entries_;
};

}  // namespace farside::bootstrap
