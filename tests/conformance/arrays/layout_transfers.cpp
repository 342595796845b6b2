// Strided and vector transfers, and accumulates.

#include <algorithm>
#include <complex>

#include "../ranks/fixture.hpp"
#include "base/text.hpp"
#include "protocol/coalescer.hpp"
#include "reference.hpp"
#include "rma/operations.hpp"

namespace farside::conformance {
namespace {

constexpr std::array kAllVerbs{Verb::kPut, Verb::kGet, Verb::kAccumulate, Verb::kGetAccumulate};

/// A transfer. Its layout is given for the library, and as plain pieces for the reference.
struct Trial {
  std::optional<Strided> strided;
  std::vector<Piece> pieces;
  std::uint64_t start = 0;
  Verb verb = Verb::kPut;
  bool async = false;
};

Trial strided_trial(const std::vector<Dimension>& dimensions) {
  std::vector<Piece> elements{{}};
  for (const auto& [count, remote_stride, local_stride] : dimensions) {
    std::vector<Piece> finer;
    for (const Piece& outer : elements) {
      for (std::uint64_t at = 0; at < count; ++at) {
        finer.push_back(
            {outer.remote_offset + at * remote_stride, outer.local_offset + at * local_stride});
      }
    }
    elements = std::move(finer);
  }
  return {Strided(dimensions), std::move(elements)};
}

std::string describe_layout(const Trial& trial) {
  std::string text = concat(trial.async ? ", async," : "", " at ", trial.start);
  if (!trial.strided) return concat(text, " in ", trial.pieces.size(), " pieces");
  for (std::size_t at = 0; at < trial.strided->size(); ++at) {
    const auto [count, remote_stride, local_stride] = (*trial.strided)[at];
    text += concat(" {", count, ", ", remote_stride, ", ", local_stride, '}');
  }
  return text;
}

template <class T>
void carry_out(const Trial& trial, GlobalPtr<T> at, Source<T> from, Destination<T> to,
               const Accumulation<T>& how) {
  const Layout layout = trial.strided ? Layout(*trial.strided) : Layout(trial.pieces);
  if (trial.verb == Verb::kPut) {
    trial.async ? job().put_async(at, from, layout).wait() : job().put(at, from, layout);
  } else if (trial.verb == Verb::kGet) {
    trial.async ? job().get_async(at, to, layout).wait() : job().get(at, to, layout);
  } else if constexpr (Number<T>) {
    if (trial.verb == Verb::kAccumulate) {
      trial.async ? job().accumulate_async(at, from, layout, how).wait()
                  : job().accumulate(at, from, layout, how);
    } else {
      trial.async ? job().get_accumulate_async(at, from, to, layout, how).wait()
                  : job().get_accumulate(at, from, to, layout, how);
    }
  }
}

/// Memory on the next rank that only this rank touches.
class Layouts : public testing::Test {
 protected:
  /// What differs from the reference, in the target and around it or in the local buffer.
  template <class T>
  std::string try_out(const Trial& trial, const Accumulation<T>& how = {}) {
    constexpr std::uint64_t kGuardElements = 3;
    std::uint64_t remote_size = 0;
    std::uint64_t local_size = 0;
    for (const auto& [remote, local, count] : trial.pieces) {
      remote_size = std::max(remote_size, remote + count);
      local_size = std::max(local_size, local + count);
    }
    std::vector<T> target = small_numbers<T>(trial.start + remote_size + kGuardElements, 1);
    std::vector<T> source = small_numbers<T>(local_size, 2);
    std::vector<T> result = small_numbers<T>(local_size + kGuardElements, 3);
    const GlobalPtr<T> base = memory_.at(next_rank()).as<T>();
    job().put(base, target);

    std::vector<T> expected = result;
    for (const auto& [remote, local, count] : trial.pieces) {
      for (std::uint64_t at = 0; at < count; ++at) {
        apply_plainly(trial.verb, how, target[trial.start + remote + at], source[local + at],
                      expected[local + at]);
      }
    }
    carry_out(trial, base + trial.start, source, std::span(result).first(local_size), how);
    const bool right_on_return = result == expected;
    std::fill(source.begin(), source.end(), T{});  // it may be reused now
    std::vector<T> seen(target.size());
    job().get(base, seen);
    if (right_on_return && seen == target) return {};
    return concat("the ", right_on_return ? "target" : "result", " is wrong after a ",
                  describe_action(trial.verb, how), describe_layout(trial));
  }

  template <class T>
  std::string try_any_verb(Trial trial) {
    trial.verb = kAllVerbs.at(pick(0, Number<T> ? 3 : 1));
    trial.async = pick(0, 1) == 1;
    // Half of the time across the border between two locks.
    trial.start = pick(0, 9) + pick(0, 1) * (detail::kStripeBytes / sizeof(T) - 20);
    if constexpr (Number<T>) return try_out(trial, pick_accumulation<T>());
    return try_out<T>(trial);
  }

  std::string try_any_type(const Trial& trial) {
    switch (pick(0, 6)) {
      case 0: return try_any_verb<std::int32_t>(trial);
      case 1: return try_any_verb<std::int64_t>(trial);
      case 2: return try_any_verb<float>(trial);
      case 3: return try_any_verb<double>(trial);
      case 4: return try_any_verb<std::complex<float>>(trial);
      case 5: return try_any_verb<std::complex<double>>(trial);
      default: return try_any_verb<std::uint8_t>(trial);
    }
  }

  void expect_every_verb_to_work(Trial trial) {
    for (const Verb verb : kAllVerbs) {
      trial.verb = verb;
      trial.async = ++trials_ % 3 == 0;
      EXPECT_EQ(try_out<std::int64_t>(trial), "");
    }
  }

 private:
  const Scoped<std::byte> memory_{64 << 20};
  int trials_ = 0;
};

/// Dense, so that dimensions merge; padded; or small, so that elements overlap.
std::uint64_t pick_stride(std::int64_t kind, std::uint64_t dense) {
  return kind < 2 ? dense : kind == 2 ? dense + pick(0, 2) : pick(0, 4);
}

TEST_F(Layouts, RandomStridedOnesMatchTheReference) {
  check_on_each_rank(150, [&] {
    std::vector<Dimension> dimensions(pick(0, kMaxDimensions));
    std::int64_t room = 3000;
    Dimension inner{1, 1, 1};
    for (auto outer = dimensions.rbegin(); outer != dimensions.rend(); ++outer) {
      const std::int64_t count = pick(1, std::min<std::int64_t>(room, pick(0, 3) == 3 ? 70 : 3));
      room /= count;
      const std::int64_t kind = pick(0, 3);
      *outer = inner = {
          static_cast<std::uint64_t>(count), pick_stride(kind, inner.count * inner.remote_stride),
          pick_stride(pick(0, 1) == 0 ? kind : pick(0, 3), inner.count * inner.local_stride)};
      if (pick(0, 99) == 99) outer->count = 0;
    }
    return try_any_type(strided_trial(dimensions));
  });
}

TEST_F(Layouts, RandomVectorsMatchTheReference) {
  check_on_each_rank(100, [&] {
    Trial trial{.pieces = std::vector<Piece>(pick(0, 12))};
    Piece last{0, 0, 0};
    for (Piece& piece : trial.pieces) {
      // Often where the last one ended, on one side or both.
      piece = last = {pick(0, 1) == 0 ? last.remote_offset + last.count : pick(0, 200),
                      pick(0, 1) == 0 ? last.local_offset + last.count : pick(0, 200),
                      static_cast<std::uint64_t>(pick(0, pick(0, 1) == 0 ? 3 : 90))};
    }
    return try_any_type(trial);
  });
}

TEST_F(Layouts, WorkOnBothSidesOfEveryThreshold) {
  constexpr std::uint64_t kLongRowBytes = 4096;
  constexpr std::uint64_t kHead = sizeof(WireBlock) / sizeof(std::int64_t);
  for (const std::uint64_t bytes :
       {ShortAccumulate::kMaxBytes, kLongRowBytes, FrameWriter::kBulkBytes, Coalescer::kBatchBytes,
        kRecordBytes}) {
    const std::uint64_t edge = bytes / sizeof(std::int64_t);
    // A record's size counts the head of each block, and for some limits its own.
    for (const std::uint64_t count :
         {edge - 3 * kHead, edge - kHead - 1, edge - kHead, edge - kHead + 1, edge, edge + 1}) {
      expect_every_verb_to_work({Strided{{2, count + 1, count}, {count, 1, 1}},
                                 {{0, 0, count}, {count + 1, count, count}}});
    }
    for (const std::uint64_t count : {edge, edge + 1}) {
      expect_every_verb_to_work(strided_trial({{count, 1, 1}}));
    }
    for (const std::uint64_t count : {edge - kHead, edge - kHead + 1}) {
      expect_every_verb_to_work(strided_trial({{count, 2, 1}}));
    }
    for (const std::uint64_t count : {edge / (kHead + 1), edge / (kHead + 1) + 1}) {
      expect_every_verb_to_work({.pieces = strided_trial({{count, 1, 2}}).pieces});
    }
  }
}

TEST_F(Layouts, MayBeLargerThanEveryBuffer) {
  constexpr std::uint64_t kRow = OpQueue::kResponseWindow / sizeof(std::int64_t) / 2 + 999;
  expect_every_verb_to_work(
      {Strided{{2, kRow + 5, kRow}, {kRow, 1, 1}}, {{0, 0, kRow}, {kRow + 5, kRow, kRow}}});
  // Here it is the description that is large.
  expect_every_verb_to_work({.pieces = strided_trial({{kChunkBytes / 16, 2, 1}}).pieces});
}

TEST(StridedTransfer, MovesElementsThatAreLargerThanARecord) {
  using Large = std::array<std::byte, 70'001>;
  const Scoped<Large> segment(3);
  const std::vector<std::byte> bytes = pattern(2 * sizeof(Large), job().rank());
  std::vector<Large> elements(2);
  std::memcpy(elements.data(), bytes.data(), bytes.size());
  job().put(segment.at(next_rank()), elements, Strided{{2, 2, 1}});
  std::vector<Large> seen(2);
  job().get(segment.at(next_rank()), seen, Strided{{2, 2, 1}});
  EXPECT_TRUE(has_pattern(std::as_bytes(std::span(seen)), job().rank()));
  job().barrier();
  EXPECT_TRUE(all_zero(segment.local()[1]));
  EXPECT_TRUE(has_pattern(segment.local()[0], previous_rank()));
}

TEST(StridedTransfer, CrossesTheFourGibibyteMark) {
  constexpr std::uint64_t kMark = (std::uint64_t{1} << 32) / sizeof(std::int64_t);
  const int owner = job().size() - 1;
  const Scoped<std::int64_t> segment(job().rank() == owner ? kMark + 1024 : 0);
  // One row at the start, and one that has the mark in its middle; then a stride of over 4 GiB.
  const Strided rows{{2, kMark - 2, 4}, {4, 1, 1}};
  const Strided far_apart{{2, kMark + 100, 1}};
  if (job().rank() == 0) {
    const std::vector<std::int64_t> values{1, 2, 3, 4, 5, 6, 7, 8};
    job().put(segment.at(owner), values, rows);
    job().accumulate(segment.at(owner), values, rows, {.scale = 10});
    job().put(segment.at(owner, 4), values, far_apart);
    std::vector<std::int64_t> seen(8);
    job().get(segment.at(owner), seen, rows);
    EXPECT_THAT(seen, testing::ElementsAre(11, 22, 33, 44, 55, 66, 77, 88));
  }
  job().barrier();
  if (job().rank() != owner) return;
  const std::span<std::int64_t> own = segment.local();
  EXPECT_TRUE(std::ranges::equal(own.first(5), std::array{11, 22, 33, 44, 1}));
  EXPECT_TRUE(std::ranges::equal(own.subspan(kMark - 3, 6), std::array{0, 55, 66, 77, 88, 0}));
  EXPECT_EQ(own[kMark + 104], 2);
}

TEST(Accumulate, CompletesWhileItsTargetComputes) {
  if (job().size() == 1) GTEST_SKIP() << "needs a second rank";
  constexpr std::uint64_t kCount = 100'000;
  const int target = job().size() - 1;
  const Scoped<std::uint64_t> done(1);
  const Scoped<double> data(2 * kCount);
  if (job().rank() == target) compute_until_set(done.local()[0]);
  if (job().rank() != 0) return;
  const Strided every_other{{kCount, 2, 1}};
  const std::vector<double> ones(kCount, 1);
  std::vector<double> seen(kCount);
  job().put(data.at(target), ones, every_other);
  job().accumulate_async(data.at(target), ones, every_other, {.scale = 2}).wait();
  job().get_accumulate(data.at(target), ones, seen, every_other);
  EXPECT_TRUE(seen == std::vector<double>(kCount, 3));
  job().get(data.at(target), seen, every_other);
  EXPECT_TRUE(seen == std::vector<double>(kCount, 4));
  job().atomic_store(done.at(target), 1);
}

TEST(Accumulate, KeepsItsPlaceAmongPutsAndGets) {
  const Scoped<std::int64_t> word(1);
  const GlobalPtr<std::int64_t> there = word.at(next_rank());
  const std::array<std::int64_t, 1> five{5};
  for (std::int64_t round = 0; round < 50; ++round) {
    job().put(there, round);
    job().accumulate(there, five);
    ASSERT_EQ(job().get(there), round + 5);
    job().accumulate(there, five);
    job().put(there, -round);
    std::array<std::int64_t, 1> earlier{};
    job().get_accumulate(there, five, earlier);
    ASSERT_EQ(earlier[0], -round);
  }
}

TEST(Accumulate, ManyMayBeUnderWayAndAFlushCompletesThem) {
  constexpr std::size_t kCalls = 3 * OpQueue::kMaxBacklog;
  const Scoped<std::int32_t> sums(2);
  const std::array<std::int32_t, 1> one{1};
  std::vector<std::int32_t> earlier(kCalls, -1);
  std::vector<Request> requests;
  for (std::int32_t& result : earlier) {
    requests.push_back(job().accumulate_async(sums.at(next_rank(), 0), one));
    requests.push_back(job().get_accumulate_async(sums.at(next_rank(), 1), one, {&result, 1}));
  }
  job().flush(next_rank());
  std::sort(earlier.begin(), earlier.end());
  for (std::size_t call = 0; call < kCalls; ++call) ASSERT_EQ(earlier[call], call);
  EXPECT_TRUE(std::ranges::all_of(requests, &Request::test));
  job().barrier();
  EXPECT_EQ(sums.local()[0], kCalls);
}

// Between hosts, neighbours in a flood share a record if they have one segment and action.
TEST(Accumulate, EachOfAFloodKeepsItsSegmentScaleAndOrder) {
  constexpr int kCells = 64;
  const std::array<Scoped<int>, 2> segments{Scoped<int>(kCells), Scoped<int>(kCells)};
  std::array<std::array<int, kCells>, 2> expected{};
  int which = 0;
  Accumulation<int> how;
  for (int turn = 1; turn < 20'000; ++turn) {
    // The first thousands are alike, and fill whole records.
    if (turn > 5000 && turn % 7 == 0) which = 1 - which;
    if (turn > 5000 && turn % 11 == 0) how.scale = turn % 3 + 1;
    const int cell = turn * 5 % kCells;
    const GlobalPtr<int> place = segments[which].at(next_rank(), cell);
    if (turn > 5000 && turn % 101 == 0) job().put(place, expected[which][cell] = turn);
    job().accumulate(place, {&turn, 1}, how);
    expected[which][cell] += how.scale * turn;
  }
  job().barrier();
  for (const int each : {0, 1}) {
    EXPECT_TRUE(std::ranges::equal(segments[each].local(), expected[each]));
  }
}

TEST(Accumulate, WrapsIntegersAround) {
  const Scoped<std::int32_t> word(1);
  const std::array<std::int32_t, 1> most{INT32_MAX};
  job().accumulate(word.at(next_rank()), most, {.scale = 2});
  EXPECT_EQ(job().get(word.at(next_rank())), -2);
}

TEST(BadLayouts, AreRefusedWithNothingWritten) {
  using enum ErrorCode;
  constexpr std::uint64_t kHuge = std::uint64_t{1} << 61;
  const Scoped<double> segment(100);
  const std::vector<double> ones(10, 1);
  std::vector<double> result = ones;
  const auto expect_refusal = [&](GlobalPtr<double> at, Trial trial, ErrorCode code,
                                  const char* text) {
    for (const Verb verb : kAllVerbs) {
      for (const bool async : {false, true}) {
        trial.verb = verb;
        trial.async = async;
        EXPECT_THAT([&] { carry_out(trial, at, ones, result, {}); }, refuses(code, text));
      }
    }
  };
  const GlobalPtr<double> there = segment.at(next_rank());
  expect_refusal(there, {Strided{{3, 50, 1}}}, kOutOfRange, "outside");
  expect_refusal(there + 99, {Strided{{2, 1, 1}}}, kOutOfRange, "outside");
  expect_refusal(there, {.pieces = {{0, 0, 1}, {99, 1, 2}}}, kOutOfRange, "outside");
  expect_refusal(there, {Strided{{11, 1, 1}}}, kOutOfRange, "needs a buffer of 11 elements");
  expect_refusal(there, {.pieces = {{0, 0, 1}, {1, 10, 1}}}, kOutOfRange, "needs a buffer of 11");
  expect_refusal(there, {Strided{{2, kHuge, 1}}}, kOutOfRange, "overflow");
  expect_refusal(there, {Strided{{2, 1, kHuge}}}, kOutOfRange, "overflow");
  expect_refusal(there, {Strided{{2, kHuge / 2, 1}, {2, kHuge / 2, 1}}}, kOutOfRange, "overflow");
  expect_refusal(there, {Strided{{kHuge, 0, 0}, {8, 0, 0}}}, kOutOfRange, "overflow");
  expect_refusal(there, {.pieces = {{0, 0, 1}, {kHuge, 0, 1}}}, kOutOfRange, "overflow");
  expect_refusal(there, {.pieces = {{0, 0, kHuge + 1}}}, kOutOfRange, "overflow");
  expect_refusal(there, strided_trial(std::vector<Dimension>(kMaxDimensions + 1, {1, 1, 1})),
                 kTooLarge, "9 dimensions");
  expect_refusal(segment.at(job().size()), {Strided{{2, 2, 1}}}, kOutOfRange, "rank");
  const Segment<double> freed = Scoped<double>(10);
  expect_refusal(freed.at(next_rank()), {Strided{{2, 2, 1}}}, kStaleHandle, "");

  EXPECT_THAT([&] { job().get_accumulate(there, ones, std::span(result).first(9)); },
              refuses(kOutOfRange, "is given one of 9"));
  const Accumulation<double> scaled_max{Combine::kMax, 2};
  EXPECT_THAT([&] { job().accumulate(there, ones, scaled_max); },
              refuses(kInvalidArgument, "scale"));
  const std::vector<std::complex<double>> complex_ones(2, 1);
  EXPECT_THAT(
      [&] { job().accumulate(there.as<std::complex<double>>(), complex_ones, {Combine::kMin}); },
      refuses(kInvalidArgument, "no min or max"));
  job().barrier();
  EXPECT_TRUE(all_zero(std::as_bytes(segment.local())));
  EXPECT_EQ(result, ones);
}

TEST(BadLayouts, AGetAccumulatesBuffersMustNotOverlap) {
  const Scoped<int> target(2);
  std::array values{1, 2, 3, 4};
  const std::span all(values);
  EXPECT_THAT([&] { job().get_accumulate(target.at(next_rank()), all.first(2), all.subspan(1)); },
              refuses(ErrorCode::kInvalidArgument, "overlap"));
  job().get_accumulate(target.at(next_rank()), all.first(2), all.last(2));
  EXPECT_EQ(values, (std::array{1, 2, 0, 0}));
}

}  // namespace
}  // namespace farside::conformance
