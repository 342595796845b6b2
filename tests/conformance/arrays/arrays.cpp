#include <algorithm>
#include <complex>

#include "../ranks/fixture.hpp"
#include "base/text.hpp"
#include "reference.hpp"

namespace farside::conformance {
namespace {

Index zeros_like(Index index) {
  for (std::size_t at = 0; at < index.size(); ++at) index[at] = 0;
  return index;
}

/// In row-major order.
std::vector<Index> indexes_in(const Patch& patch) {
  std::vector<Index> indexes{patch.lower};
  for (std::size_t at = 0; at < patch.lower.size(); ++at) {
    std::vector<Index> finer;
    for (Index index : indexes) {
      for (; index[at] < patch.upper[at]; ++index[at]) finer.push_back(index);
    }
    indexes = std::move(finer);
  }
  return indexes;
}

/// Where `index` lies in a row-major array of that shape which begins at `origin`.
std::size_t position_in(const Index& shape, const Index& index, const Index& origin = {}) {
  std::int64_t position = 0;
  for (std::size_t at = 0; at < shape.size(); ++at) {
    position = position * shape[at] + index[at] - origin[at];
  }
  return position;
}

std::string spell(const Index& index) {
  std::string text;
  for (std::size_t at = 0; at < index.size(); ++at) text += concat(at == 0 ? "(" : ", ", index[at]);
  return text + ")";
}

Index pick_shape() {
  std::vector<std::int64_t> extents(pick(1, kMaxArrayDimensions));
  constexpr std::array kLongest{300, 30, 9, 6};
  for (std::int64_t& extent : extents) extent = pick(1, kLongest.at(extents.size() - 1));
  return Index(extents);
}

ArrayOptions pick_options(const Index& shape) {
  if (pick(0, 1) == 0) return {.blocks = static_cast<Blocks>(pick(0, 2))};
  ArrayOptions options{.cuts = std::vector<std::vector<std::int64_t>>(shape.size())};
  std::int64_t ranks_left = job().size();
  for (std::size_t at = 0; at < shape.size(); ++at) {
    const std::int64_t blocks = pick(1, std::min(ranks_left, shape[at]));
    ranks_left /= blocks;
    std::int64_t cut = 0;
    for (std::int64_t left = blocks - 1; left > 0; --left) {
      options.cuts[at].push_back(cut = pick(cut + 1, shape[at] - left));
    }
  }
  return options;
}

/// An array, and on every rank a plain copy of what it should hold. All ranks follow every call in
/// their copy; one of them also makes it.
template <class T>
class Mirrored {
 public:
  Mirrored(const Index& shape, const ArrayOptions& options)
      : array_(job().allocate_array<T>(shape, options)),
        copy_(small_numbers<T>(array_.whole().size(), 1)) {
    const LocalBlock<T> own = array_.local();
    std::size_t next = 0;
    for (const Index& index : indexes_in(own.patch)) {
      own.elements[next++] = copy_[position_in(shape, index)];
      expect(array_.owner_of(index) == job().rank(), "owner_of");
    }
    expect(next == own.elements.size(), "the local block's size");
  }

  /// What went wrong first.
  std::string try_some_calls() {
    for (std::int64_t calls = pick(1, 4); calls > 0; --calls) {
      const bool caller = pick(0, job().size() - 1) == job().rank();
      job().barrier();
      pick(0, 2) == 2 ? try_elements(caller) : try_patch(caller);
      job().barrier();
      const LocalBlock<T> own = array_.local();
      std::vector<T> expected;
      for (const Index& index : indexes_in(own.patch)) expected.push_back(in_copy(index));
      expect(std::ranges::equal(own.elements, expected), "the local block");
    }
    job().free(array_);
    return problem_;
  }

 private:
  T& in_copy(const Index& index) { return copy_[position_in(array_.shape(), index)]; }

  void expect(bool holds, const char* what) {
    if (holds || !problem_.empty()) return;
    problem_ = concat(what, " is wrong on rank ", job().rank(), " in an array of shape ",
                      spell(array_.shape()), " after ", call_);
  }

  void try_patch(bool caller) {
    Patch patch = array_.whole();
    Index buffer = array_.shape();
    const bool padded = pick(0, 1) == 1;
    for (std::size_t at = 0; at < buffer.size(); ++at) {
      if (pick(0, 1) == 1) {
        patch.lower[at] = pick(0, patch.upper[at] - 1);
        patch.upper[at] = pick(patch.lower[at], patch.upper[at]);
      }
      buffer[at] = patch.extent(at) + (padded ? pick(0, 2) : 0);
    }
    const auto verb = static_cast<Verb>(pick(0, 3));
    const Accumulation<T> how = pick_accumulation<T>();
    const bool async = pick(0, 1) == 1;
    call_ = concat(describe_action(verb, how), " from ", spell(patch.lower), " up to ",
                   spell(patch.upper), " with a buffer of ", spell(buffer));

    const std::vector<T> from = small_numbers<T>(Patch{zeros_like(buffer), buffer}.size(), 2);
    std::vector<T> to = small_numbers<T>(from.size(), 3);
    std::vector<T> expected = to;
    for (const Index& index : indexes_in(patch)) {
      const std::size_t place = position_in(buffer, index, patch.lower);
      apply_plainly(verb, how, in_copy(index), from[place], expected[place]);
    }
    if (!caller) return;
    const Index shape = padded ? buffer : Index{};
    if (verb == Verb::kPut) {
      async ? array_.put_async(patch, from, shape).wait() : array_.put(patch, from, shape);
    } else if (verb == Verb::kGet) {
      async ? array_.get_async(patch, to, shape).wait() : array_.get(patch, to, shape);
    } else if (verb == Verb::kAccumulate) {
      async ? array_.accumulate_async(patch, from, how, shape).wait()
            : array_.accumulate(patch, from, how, shape);
    } else {
      async ? array_.get_accumulate_async(patch, from, to, how, shape).wait()
            : array_.get_accumulate(patch, from, to, how, shape);
    }
    expect(to == expected, "the result");
  }

  void try_elements(bool caller) {
    const std::vector<Index> all = indexes_in(array_.whole());
    std::vector<Index> indexes(pick(0, 20));
    for (Index& index : indexes) index = all[pick(0, std::ssize(all) - 1)];
    if (!indexes.empty()) indexes.push_back(indexes.front());
    const auto verb = static_cast<Verb>(pick(0, 2));
    const Accumulation<T> how = pick_accumulation<T>();
    call_ = concat(describe_action(verb, how), " at ", indexes.size(), " indexes");

    const std::vector<T> from = small_numbers<T>(indexes.size(), 4);
    std::vector<T> to = small_numbers<T>(indexes.size(), 5);
    std::vector<T> expected = to;
    for (std::size_t at = 0; at < indexes.size(); ++at) {
      apply_plainly(verb, how, in_copy(indexes[at]), from[at], expected[at]);
    }
    if (!caller) return;
    if (verb == Verb::kPut) array_.scatter(indexes, from);
    if (verb == Verb::kGet) array_.gather(indexes, to);
    if (verb == Verb::kAccumulate) array_.scatter_accumulate(indexes, from, how);
    expect(to == expected, "the result");
  }

  Array<T> array_;
  std::vector<T> copy_;
  std::string call_ = "its allocation";
  std::string problem_;
};

TEST(Arrays, RandomShapesCutsAndPatchesMatchTheReference) {
  check_together(50, [] {
    const Index shape = pick_shape();
    const ArrayOptions options = pick_options(shape);
    switch (pick(0, 2)) {
      case 0: return Mirrored<double>(shape, options).try_some_calls();
      case 1: return Mirrored<std::int32_t>(shape, options).try_some_calls();
      default: return Mirrored<std::complex<double>>(shape, options).try_some_calls();
    }
  });
}

TEST(Arrays, LocalBlocksTakeTheArraysOwnIndexes) {
  const auto array = job().allocate_array<std::int64_t>({4, 7, 3});
  const LocalBlock<std::int64_t> own = array.local();
  for (const Index& at : indexes_in(own.patch)) {
    own(at[0], at[1], at[2]) = (at[0] * 7 + at[1]) * 3 + at[2];
  }
  job().barrier();
  std::vector<std::int64_t> seen(array.whole().size());
  array.get(array.whole(), seen);
  for (std::size_t at = 0; at < seen.size(); ++at) ASSERT_EQ(seen[at], at);
  job().free(array);
}

TEST(Arrays, FillComesAfterEarlierWritesAndBeforeLaterOnes) {
  const auto array = job().allocate_array<double>({200, 200});
  const std::vector<double> ones(array.whole().size(), 1);
  array.accumulate(array.whole(), ones);
  array.fill(0.5);
  array.accumulate(array.whole(), ones);
  job().barrier();
  for (const double element : array.local().elements) ASSERT_EQ(element, 0.5 + job().size());
  job().free(array);
}

TEST(Arrays, MayBeEmpty) {
  const auto array = job().allocate_array<float>({3, 0});
  array.fill(1);
  array.put(array.whole(), {});
  EXPECT_TRUE(array.get_async(array.whole(), {}).test());
  EXPECT_TRUE(array.local().elements.empty());
  job().free(array);
}

TEST(Arrays, ScattersReleaseTheirBuffersOnReturn) {
  constexpr std::int64_t kSize = 60'000;
  const auto array = job().allocate_array<std::int64_t>({kSize});
  std::vector<Index> indexes;
  indexes.reserve(kSize);
  for (std::int64_t at = 0; at < kSize; ++at) indexes.emplace_back(at * 7 % kSize);
  std::vector<std::int64_t> values(kSize, 3);
  array.scatter_accumulate(indexes, values);
  std::fill(values.begin(), values.end(), 0);
  job().barrier();
  array.gather(indexes, values);
  EXPECT_EQ(std::ranges::count(values, 3 * job().size()), kSize);
  job().free(array);
}

TEST(BadArrayCalls, AreRefusedWithNothingWritten) {
  using enum ErrorCode;
  const auto array = job().allocate_array<double>({10, 6});
  const std::vector<double> ones(60, 1);
  std::vector<double> result = ones;
  const auto expect_refusal = [&](const Patch& patch, std::size_t elements, const Index& shape,
                                  ErrorCode code, const char* text) {
    const std::span from = std::span(ones).first(elements);
    const std::span to = std::span(result).first(elements);
    const std::function<void()> calls[] = {
        [&] { array.put(patch, from, shape); }, [&] { array.get(patch, to, shape); },
        [&] { array.get_async(patch, to, shape).wait(); },
        [&] { array.accumulate(patch, from, {}, shape); },
        [&] { array.get_accumulate(patch, ones, to, {}, shape); }};
    for (const auto& call : calls) EXPECT_THAT(call, refuses(code, text));
  };
  expect_refusal({{1, 0}, {11, 6}}, 60, {}, kOutOfRange, "outside the array of shape (10, 6)");
  expect_refusal({{0, -1}, {10, 5}}, 60, {}, kOutOfRange, "outside");
  expect_refusal({{0, 0}, {INT64_MAX, 1}}, 60, {}, kOutOfRange, "outside");
  expect_refusal({{0, 4}, {10, 3}}, 60, {}, kInvalidArgument, "inverted");
  expect_refusal({{0}, {10}}, 60, {}, kInvalidArgument, "number of dimensions");
  expect_refusal(array.whole(), 59, {}, kOutOfRange, "needs a buffer of 60 elements");
  expect_refusal(array.whole(), 60, {10, 7}, kOutOfRange, "needs a buffer of 69 elements");
  expect_refusal(array.whole(), 60, {10, INT64_MAX}, kOutOfRange, "needs a buffer");
  expect_refusal(array.whole(), 60, {10, 5}, kInvalidArgument, "does not fit a buffer");

  const std::vector<Index> indexes{{0, 0}, {9, 5}, {9, 6}};
  EXPECT_THAT([&] { array.scatter(indexes, ones); }, refuses(kOutOfRange, "element (9, 6)"));
  EXPECT_THAT([&] { array.gather(indexes, result); }, refuses(kOutOfRange, "element (9, 6)"));
  EXPECT_THAT([&] { array.scatter(std::span(indexes).first(2), std::span(ones).first(1)); },
              refuses(kOutOfRange, "needs a buffer of 2"));
  job().barrier();
  EXPECT_TRUE(all_zero(std::as_bytes(array.local().elements)));

  const Patch whole = array.whole();
  job().free(array);
  expect_refusal(whole, 60, {}, kStaleHandle, "");
  EXPECT_THAT([&] { Array<double>().get(whole, result); }, refuses(kStaleHandle, ""));
  EXPECT_EQ(result, ones);
}

TEST(BadArrayCalls, RanksMustAskForTheSameShape) {
  if (job().size() == 1) GTEST_SKIP() << "needs a second rank";
  EXPECT_THAT([] { return job().allocate_array<int>({job().rank() == 0 ? 8 : 9}); },
              refuses(ErrorCode::kMismatch, "allocate_array"));
}

TEST(BadArrayCalls, RanksMustFillTheSameArray) {
  if (job().size() == 1) GTEST_SKIP() << "needs a second rank";
  const std::array arrays{job().allocate_array<int>({20}), job().allocate_array<int>({20})};
  EXPECT_THAT([&] { arrays[job().rank() % 2].fill(1); },
              refuses(ErrorCode::kMismatch, "of another on another rank"));
  for (const Array<int>& array : arrays) {
    EXPECT_THAT(array.local().elements, testing::Each(0));
    job().free(array);
  }
}

}  // namespace
}  // namespace farside::conformance
