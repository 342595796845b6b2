#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace farside {

/// A list of integers, kept as runs with a constant step. The ranks of a row, a column or a host
/// are one run, however many they are.
class Sequence {
 public:
  Sequence() = default;
  explicit Sequence(std::span<const int> values);
  /// 0, 1, 2 and so on.
  static Sequence identity(int size);

  void push_back(std::int64_t value);
  void append(const Sequence& other);

  [[nodiscard]] int size() const noexcept { return size_; }
  [[nodiscard]] std::size_t runs() const noexcept { return runs_.size(); }
  [[nodiscard]] std::int64_t operator[](int index) const noexcept {
    return (runs_.size() == 1 ? runs_.front() : run_at(index)).at(index);
  }
  /// For a list of `int`s.
  [[nodiscard]] int at(int index) const noexcept { return static_cast<int>((*this)[index]); }

  /// In an ascending list: the last index whose value is at most `value`, or -1.
  [[nodiscard]] int last_at_most(std::int64_t value) const noexcept;
  [[nodiscard]] bool is_identity() const noexcept;
  /// Whether no value is less than the one before.
  [[nodiscard]] bool is_sorted() const noexcept;

  /// Calls `visit(index, value)` in order.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Run& run : runs_) {
      const int end = end_of(run);
      for (auto index = static_cast<int>(run.index); index < end; ++index) {
        visit(index, run.at(index));
      }
    }
  }

  void encode(std::string& out) const;
  /// Takes it off the front of `in`. Throws `Error` for bytes that `encode` did not make.
  static Sequence decode(std::string_view& in);

 private:
  /// Its sums wrap around.
  struct Run {
    std::uint64_t index;
    std::uint64_t first;
    std::uint64_t step;

    [[nodiscard]] std::int64_t at(int place) const noexcept {
      return static_cast<std::int64_t>(first + (place - index) * step);
    }
  };

  [[nodiscard]] const Run& run_at(int index) const noexcept;
  [[nodiscard]] int end_of(const Run& run) const noexcept {
    return &run == &runs_.back() ? size_ : static_cast<int>((&run + 1)->index);
  }

  std::vector<Run> runs_;
  int size_ = 0;
};

}  // namespace farside
