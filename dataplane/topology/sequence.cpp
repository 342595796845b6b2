#include "topology/sequence.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "base/failure.hpp"

namespace farside {

Sequence::Sequence(std::span<const int> values) {
  for (const int value : values) push_back(value);
}

Sequence Sequence::identity(int size) {
  Sequence all;
  if (size != 0) all.runs_ = {{0, 0, 1}};
  all.size_ = size;
  return all;
}

void Sequence::push_back(std::int64_t value) {
  const auto index = static_cast<std::uint64_t>(size_);
  if (!runs_.empty() && runs_.back().index + 1 == index) {
    runs_.back().step = value - runs_.back().first;
  } else if (runs_.empty() || runs_.back().at(size_) != value) {
    runs_.push_back({index, static_cast<std::uint64_t>(value), 1});
  }
  ++size_;
}

void Sequence::append(const Sequence& other) {
  for (const Run& run : other.runs_) {
    // After three of its values, the last run here has its step.
    const auto first = static_cast<int>(run.index);
    const int end = other.end_of(run);
    for (int index = first; index < std::min(end, first + 3); ++index) push_back(run.at(index));
    size_ += std::max(0, end - first - 3);
  }
}

const Sequence::Run& Sequence::run_at(int index) const noexcept {
  return *(std::ranges::upper_bound(runs_, static_cast<std::uint64_t>(index), {}, &Run::index) - 1);
}

int Sequence::last_at_most(std::int64_t value) const noexcept {
  const auto after = std::ranges::upper_bound(
      runs_, value, {}, [](const Run& run) { return static_cast<std::int64_t>(run.first); });
  if (after == runs_.begin()) return -1;
  const Run& run = *(after - 1);
  return static_cast<int>(
      std::min<std::uint64_t>(run.index + (value - run.first) / run.step, end_of(run) - 1));
}

bool Sequence::is_identity() const noexcept {
  return runs_.size() == 1 && runs_.front().first == 0 && runs_.front().step == 1;
}

bool Sequence::is_sorted() const noexcept {
  bool sorted = true;
  std::int64_t last = INT64_MIN;
  for_each(
      [&](int /*index*/, std::int64_t value) { sorted &= std::exchange(last, value) <= value; });
  return sorted;
}

void Sequence::encode(std::string& out) const {
  const std::array<std::int32_t, 2> counts{size_, static_cast<std::int32_t>(runs_.size())};
  for (const Bytes part : {bytes_of(counts), std::as_bytes(std::span(runs_))}) {
    out.append(reinterpret_cast<const char*>(part.data()), part.size());
  }
}

Sequence Sequence::decode(std::string_view& in) {
  const auto require = [](bool holds) {
    if (!holds) fail(ErrorCode::kMismatch, "a list of ranks is malformed");
  };
  require(in.size() >= 8);
  const auto [size, runs] = load<std::array<std::int32_t, 2>>(in.data());
  in.remove_prefix(8);
  require(runs >= 0 && runs <= size && (runs == 0) == (size == 0) &&
          in.size() / sizeof(Run) >= static_cast<std::size_t>(runs));
  Sequence list;
  list.size_ = size;
  for (int count = 0; count < runs; ++count, in.remove_prefix(sizeof(Run))) {
    const auto run = load<Run>(in.data());
    require(count == 0 ? run.index == 0 : run.index > list.runs_.back().index);
    require(run.index < static_cast<std::uint64_t>(size));
    list.runs_.push_back(run);
  }
  return list;
}

}  // namespace farside
