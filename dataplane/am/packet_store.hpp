#pragma once

#include <cstdint>
#include <farside/packet.hpp>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

namespace farside {

/// What a wait looks for. What is left out matches any.
struct Pattern {
  std::optional<std::uint64_t> tag;
  std::optional<int> sender;

  [[nodiscard]] bool matches(std::uint64_t its_tag, int its_sender) const noexcept {
    return tag.value_or(its_tag) == its_tag && sender.value_or(its_sender) == its_sender;
  }
  auto operator<=>(const Pattern&) const = default;
};

/// The packets that have arrived and not been taken. They wait in a plain queue, and only those
/// that a search passes over are indexed. So taking them in order costs no search, and no order
/// costs more than a logarithm for each.
class PacketStore {
 public:
  struct Unexpected {
    Packet packet;
    /// What it counts against the limit on kept messages.
    std::uint64_t charge = 0;
  };

  /// A place for the newest packet, to be filled in at once.
  Unexpected& add() { return fresh_.emplace_back(); }

  [[nodiscard]] std::size_t size() const noexcept { return passed_.size() + fresh_.size() - next_; }

  /// The oldest that matches, or null. It is valid until the next call.
  Unexpected* find(const Pattern& pattern) {
    if (!passed_.empty()) [[unlikely]] {
      if (Unexpected* older = find_passed(pattern)) return older;
    }
    for (; next_ != fresh_.size(); pass_over()) {
      const Packet& packet = fresh_[next_].packet;
      if (pattern.matches(packet.tag_, packet.sender_)) return &fresh_[next_];
    }
    return nullptr;
  }

  /// Drops the one that `find` has just returned.
  void drop(const Unexpected& found) {
    next_ != fresh_.size() && &found == &fresh_[next_] ? pop() : drop_found_passed();
  }

 private:
  void pop() {
    if (++next_ * 2 < fresh_.size()) return;
    fresh_.erase(fresh_.begin(), fresh_.begin() + static_cast<std::ptrdiff_t>(next_));
    next_ = 0;
  }
  void pass_over();
  Unexpected* find_passed(const Pattern& pattern);
  void drop_found_passed();
  static std::array<Pattern, 3> patterns_of(const Packet& packet);

  /// From `next_` on.
  std::vector<Unexpected> fresh_;
  std::size_t next_ = 0;

  /// By their number in the order of arrival. All are older than the fresh ones.
  std::map<std::uint64_t, Unexpected> passed_;
  std::set<std::pair<Pattern, std::uint64_t>> index_;
  std::uint64_t passed_count_ = 0;
  std::map<std::uint64_t, Unexpected>::iterator found_;
};

}  // namespace farside
