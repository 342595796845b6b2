#include <memory>
#include <stdexcept>

#include "shapes.hpp"

namespace farside::conformance {
namespace {

using testing::ElementsAre;
using testing::Pointee;
using testing::ThrowsMessage;

/// Its keys note each deleted value; a negative one's callback then fails. A copy is 100 more, but
/// 0 is declined and 13 fails.
class Attributes : public testing::Test {
 protected:
  AttributeKey<int> key() {
    return job().create_key<int>(
        {.on_copy = [](Object /*original*/, int value) -> std::optional<int> {
           if (value == 13) throw std::runtime_error("unlucky");
           return value == 0 ? std::nullopt : std::optional(value + 100);
         },
         .on_delete =
             [this](Object /*owner*/, int value) {
               deleted.push_back(value);
               if (value < 0) throw std::runtime_error(std::to_string(value));
             }});
  }

  std::vector<int> deleted;
};

TEST_F(Attributes, AreDeletedOnReplaceAndErase) {
  const Scoped<int> segment(1);
  const AttributeKey<int> count = key();
  EXPECT_EQ(count.find(segment), nullptr);
  count.set(segment, 1);
  count.set(job(), 5);
  count.set(segment, 2);
  EXPECT_THAT(count.find(segment), Pointee(2));
  EXPECT_THAT(count.find(job().world()), Pointee(5));
  EXPECT_TRUE(count.erase(segment));
  EXPECT_FALSE(count.erase(segment));
  EXPECT_TRUE(count.erase(job()));
  EXPECT_THAT(deleted, ElementsAre(1, 2, 5));
}

TEST_F(Attributes, AllGoWithTheirObjectNewestFirstAndTheFirstErrorIsReported) {
  const auto array = job().allocate_array<int>({4});
  const std::array keys{key(), key(), key(), key()};
  keys[2].set(array, -2);
  keys[0].set(array, 3);
  keys[3].set(array, -4);
  keys[1].set(array, 5);
  EXPECT_THAT([&] { job().free(array); }, ThrowsMessage<std::runtime_error>("-4"));
  EXPECT_THAT(deleted, ElementsAre(5, -4, 3, -2));
  EXPECT_THAT([&] { return keys[0].find(array); }, refuses(ErrorCode::kStaleHandle, "freed"));
}

TEST_F(Attributes, AreCopiedToADuplicateUnlessTheyDecline) {
  const Team team = job().duplicate();
  const auto array = team.allocate_array<int>({9, 2});
  array.fill(8);
  const std::array keys{key(), key(), job().create_key<int>()};
  for (const Object object : {Object(team), Object(array)}) {
    keys[0].set(object, 1);
    keys[1].set(object, 0);
    keys[2].set(object, 7);
  }
  const Team team_copy = team.duplicate();
  const auto array_copy = job().duplicate(array);
  for (const Object copy : {Object(team_copy), Object(array_copy)}) {
    EXPECT_THAT(keys[0].find(copy), Pointee(101));
    EXPECT_EQ(keys[1].find(copy), nullptr);
    EXPECT_EQ(keys[2].find(copy), nullptr);
  }
  EXPECT_EQ(Object(array_copy).team().key(), team.key());
  array.fill(0);
  std::vector<int> contents(18);
  array_copy.get(array_copy.whole(), contents);
  EXPECT_THAT(contents, testing::Each(8));

  job().free(team_copy);
  job().free(team);
  EXPECT_THAT(deleted, ElementsAre(101, 0, 1, 101, 0, 1));
}

TEST_F(Attributes, AFailedCopyOnOneRankUndoesTheDuplicateOnAll) {
  const Team team = job().duplicate();
  const auto segment = team.allocate<int>(1);
  const bool unlucky = job().rank() == job().size() - 1;
  const auto check = [&](Object object, const std::function<void()>& duplicate) {
    key().set(object, 1);
    key().set(object, 2);
    key().set(object, unlucky ? 13 : 0);
    deleted.clear();
    if (unlucky) {
      EXPECT_THAT(duplicate, ThrowsMessage<std::runtime_error>("unlucky"));
    } else {
      EXPECT_THAT(duplicate, refuses(ErrorCode::kCallbackFailed,
                                     "on rank " + std::to_string(job().size() - 1)));
    }
    EXPECT_THAT(deleted, ElementsAre(102, 101));
  };
  check(team, [&] { static_cast<void>(team.duplicate()); });
  check(segment, [&] { static_cast<void>(job().duplicate(segment)); });
  job().free(team);
}

TEST_F(Attributes, AFreedKeyLivesUntilItsLastAttributeGoes) {
  auto state = std::make_shared<int>(0);
  const std::weak_ptr<int> watched = state;
  const auto owned = job().create_key<std::unique_ptr<int>>(
      {.on_delete = [this, state = std::move(state)](Object /*owner*/,
                                                     std::unique_ptr<int>& value) {
        deleted.push_back(*state += *value);
      }});
  const std::array segments{job().allocate<int>(0), job().allocate<int>(0)};
  for (const auto segment : segments) owned.set(segment, std::make_unique<int>(4));
  owned.free();
  EXPECT_THAT([&] { return owned.find(segments[0]); }, refuses(ErrorCode::kStaleHandle, "key"));
  EXPECT_THAT([&] { owned.free(); }, refuses(ErrorCode::kStaleHandle, "key"));
  EXPECT_THAT([] { AttributeKey<int>().set(job(), 1); },
              refuses(ErrorCode::kStaleHandle, "create_key"));
  job().free(segments[0]);
  EXPECT_FALSE(watched.expired());
  job().free(segments[1]);
  EXPECT_TRUE(watched.expired());
  EXPECT_THAT(deleted, ElementsAre(4, 8));
}

TEST_F(Attributes, CallbacksMayCallFarside) {
  const AttributeKey<int> late = key();
  const auto inner = job().create_key<Team>(
      {.on_copy = [](Object /*original*/, const Team& team) { return team.duplicate(); },
       .on_delete =
           [&](Object owner, const Team& team) {
             late.set(owner, owner.team().all_reduce(1, Sum{}));
             job().free(team);
           }});
  const Team team = job().duplicate();
  inner.set(team, team.duplicate());
  const Team copy = team.duplicate();
  const Team copied_inner = *inner.find(copy);
  EXPECT_NE(copied_inner.key(), inner.find(team)->key());
  job().free(copy);
  job().free(team);
  EXPECT_THAT(deleted, ElementsAre(job().size(), job().size()));
  EXPECT_THAT([&] { copied_inner.barrier(); }, refuses(ErrorCode::kStaleHandle, "freed"));
}

TEST_F(Attributes, OutliveAFreeThatIsRefused) {
  if (job().size() == 1) GTEST_SKIP() << "needs a second rank";
  const auto key = job().create_key<int>();
  const Team team = job().duplicate();
  const Segment<int> other = team.allocate<int>(1);
  key.set(team, 1);
  key.set(other, 2);
  EXPECT_THAT([&] { job().rank() == 0 ? job().free(team) : job().free(other); },
              refuses(ErrorCode::kMismatch, "another segment or team"));
  EXPECT_THAT(key.find(team), testing::Pointee(1));
  EXPECT_THAT(key.find(other), testing::Pointee(2));
  job().free(team);
}

}  // namespace
}  // namespace farside::conformance
