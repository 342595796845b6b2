// Scenes for test_checkpoints.py and test_chaos.py.

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <random>

#include "scenes.hpp"

namespace survivor {
namespace {

struct Odd {
  std::array<std::uint8_t, 11> bytes;
};

/// Arrays and a segment, each element of which follows from its place and a label.
struct Data {
  /// `seed` chooses the distributions.
  Data(const Team& its_team, unsigned seed, std::int64_t rows = 37) : team(its_team) {
    std::minstd_rand chance(seed + 1);
    const auto options = [&] { return ArrayOptions{static_cast<Blocks>(chance() % 3)}; };
    plate = team.allocate_array<std::int64_t>({rows, 23}, options());
    cube = team.allocate_array<Odd>({3, 5, 2, 7}, options());
    std::vector<std::uint64_t> cuts{0, kLength};
    while (std::ssize(cuts) <= team.size()) cuts.push_back(chance() % kLength);
    std::ranges::sort(cuts);
    first = cuts[team.rank()];
    list = team.allocate<std::uint8_t>(cuts[team.rank() + 1] - first);
  }

  [[nodiscard]] std::vector<Checkpointed> all() const { return {plate, cube, list}; }

  /// Calls `visit(element, value)` for this rank's.
  void for_each(std::uint64_t label, const auto& visit) const {
    const LocalBlock<std::int64_t> own = plate.local();
    for (std::int64_t row = own.patch.lower[0]; row < own.patch.upper[0]; ++row) {
      for (std::int64_t column = own.patch.lower[1]; column < own.patch.upper[1]; ++column) {
        visit(own(row, column), static_cast<std::int64_t>(label * 1'000'003 + row * 23 + column));
      }
    }
    const LocalBlock<Odd> part = cube.local();
    for (std::size_t at = 0; at < part.elements.size(); ++at) {
      std::uint64_t number = label;
      for (std::size_t dimension = 4, rest = at; dimension-- != 0;
           rest /= part.patch.extent(dimension)) {
        number = number * 7 + part.patch.lower[dimension] + rest % part.patch.extent(dimension);
      }
      for (std::uint8_t& byte : part.elements[at].bytes)
        visit(byte, static_cast<std::uint8_t>(++number));
    }
    for (std::size_t at = 0; at < list.local().size(); ++at) {
      visit(list.local()[at], static_cast<std::uint8_t>((first + at) * 7 + label));
    }
  }
  void fill(std::uint64_t label) const {
    for_each(label, [](auto& element, auto value) { element = value; });
  }
  [[nodiscard]] bool has(std::uint64_t label) const {
    bool same = true;
    for_each(label, [&](auto& element, auto value) { same &= element == value; });
    return same;
  }

  static constexpr std::uint64_t kLength = 1001;
  Team team;
  Array<std::int64_t> plate;
  Array<Odd> cube;
  Segment<std::uint8_t> list;
  std::uint64_t first = 0;
};

/// Seeded pairs of distributions, in memory or in the file that is named.
void redistribution(const Stage& stage) {
  const Job& job = stage.job;
  Checkpoint saved({.file = stage.arguments.empty() ? "" : stage.arguments[0]});
  check(!saved.contents(job) && !saved.restore(Data(job, 0).all()));
  for (unsigned seed = 1; seed <= 12; ++seed) {
    const Data before(job, seed, seed * 3);
    before.fill(seed);
    saved.save(before.all(), seed);
    before.fill(0);
    const Data after(job.split(0, -job.rank()).value(), 100 + seed, seed * 3);
    check(saved.restore(after.all()) == seed && after.has(seed));
  }
  const CheckpointContents contents = saved.contents(job).value();
  check(contents.label == 12 &&
        contents.shapes == std::vector<Index>{{36, 23}, {3, 5, 2, 7}, {1001}});

  const Data other(job, 0, 5);
  other.fill(3);
  const auto refused = [&](ErrorCode code, const std::vector<Checkpointed>& data) {
    return failure_of(code, [&] { saved.restore(data); }).message();
  };
  check(refused(ErrorCode::kMismatch, other.all()).find("(36, 23)") != std::string::npos);
  refused(ErrorCode::kMismatch, {other.plate});
  refused(ErrorCode::kInvalidArgument, {});
  refused(ErrorCode::kInvalidArgument, {other.plate, Data(job.duplicate(), 0).cube});
  check(other.has(3));
  failure_of(ErrorCode::kOutOfRange, [] { Checkpoint({.copies = 0}); });
  if (job.size() == 1) return;
  if (const auto part = job.split(job.rank() == 0 ? std::nullopt : std::optional(0), 0);
      part && stage.arguments.empty()) {
    failure_of(ErrorCode::kMisuse, [&] { saved.save(Data(*part, 0).all()); });
  }
  failure_of(ErrorCode::kMismatch, [&] { saved.save(other.all(), job.rank()); });
  check(saved.contents(job)->label == 12);
}

/// The hosts that are named after the number of copies die together, between saves.
void losing_copies(const Stage& stage) {
  const Job& job = stage.job;
  Checkpoint saved({.copies = stage.number(0)});
  const Data before(job, 1);
  for (const std::uint64_t label : {1, 2}) {
    before.fill(label);
    saved.save(before.all(), label);
  }
  before.fill(3);
  static_cast<void>(job.agree());
  std::size_t lost = 0;
  for (std::size_t at = 1; at < stage.arguments.size(); ++at) {
    if (stage.host() == stage.number(at)) die();
    lost += stage.ranks_on(stage.number(at)).size();
  }
  await_losses(job, lost);
  failure_of(ErrorCode::kRankLost, [&] { saved.save(before.all(), 3); });
  const Data after(job.shrink(), 2);
  after.fill(4);
  try {
    check(saved.restore(after.all()) == 2 && after.has(2));
    say("restored");
  } catch (const Error& error) {
    check(error.code() == ErrorCode::kDataLost && after.has(4), error.what());
    say(error.what());
  }
  after.team.barrier();
}

void save_to_file(const Stage& stage) {
  const Data data(stage.job, 1);
  data.fill(stage.number(1));
  Checkpoint({.file = stage.arguments.at(0)}).save(data.all(), stage.number(1));
}

/// Rank 1 leaves what a save that was cut short would, and could rename it if it were only cut off.
void late_rename(const Stage& stage) {
  save_to_file(stage);
  const std::string partial = stage.arguments.at(0) + ".partial-1";
  if (stage.job.rank() == 1) std::filesystem::copy_file(stage.arguments.at(0), partial);
  std::ignore = stage.job.agree();
  if (stage.job.rank() == 1) die();
  await_losses(stage.job, 1);
  check(Checkpoint({.file = stage.arguments.at(0)}).contents(stage.job.shrink()).has_value());
  check(!std::filesystem::exists(partial));
}

void restore_from_file(const Stage& stage) {
  const Data data(stage.job, 2);
  data.fill(99);
  try {
    const std::uint64_t label =
        Checkpoint({.file = stage.arguments.at(0)}).restore(data.all()).value();
    check(data.has(label));
    say("label " + std::to_string(label));
  } catch (const Error& error) {
    check(data.has(99));
    say("code " + std::to_string(static_cast<int>(error.code())) + ", " + error.what());
  }
}

/// One of `churn`'s steps: a little of every kind of call, each of which checks itself.
void mix_of_calls(const Job& job, const Team& team, const Handler<int(int)>& relay,
                  const Segment<std::int64_t>& cells, const Mutex& mutex, std::int64_t turn) {
  const int next = (team.rank() + 1) % team.size();
  std::vector<std::int64_t> sums(20'000, turn);
  const Request request = team.all_reduce_async(sums, sums, Sum());
  try {
    check(relay.call(team.job_rank(next), team.job_rank(0)).get() == team.job_rank(0));
    const std::lock_guard held(mutex);
    check(job.fetch_add(cells.at(0), std::int64_t{1}) == 0, "two hold the mutex");
    job.atomic_add(cells.at(0), std::int64_t{-1});
  } catch (const Error&) {
    // `sums` is borrowed until the request completes or fails.
    team.revoke();
    static_cast<void>(core::wait(request));
    throw;
  }
  request.wait();
  check(std::ranges::count(sums, turn * team.size()) == std::ssize(sums));
  job.send(team.job_rank(next), 1, {team.key()}, std::as_bytes(std::span(sums)));
  while (job.receive().words()[0] != team.key()) continue;
  const Team half = team.split(team.rank() % 2).value();
  check(half.all_gatherv(std::span(sums).first(100)).elements.size() == 100U * half.size());
  team.free(half);
  team.quiesce();
}

/// Saves one label after another, with other calls between, until the first file is there. After a
/// loss the checkpoint must be whole, and the last that this rank knows of or the next.
void churn(const Stage& stage) {
  const Job& job = stage.job;
  const auto own_rank = job.define("own rank", [&job](int) { return job.rank(); });
  const Handler<int(int)> relay =
      job.define("relay", [&](int, int to) { return own_rank.call(to); });
  Checkpoint saved({.copies = 2, .file = stage.arguments.size() > 1 ? stage.arguments[1] : ""});
  std::optional<std::uint64_t> known;
  Team team = job.regrow();
  for (bool stop = false;;) {
    try {
      const Data data(team, team.key() % 1000, 2000);
      const auto cells = team.allocate<std::int64_t>(1);
      const Mutex mutex = team.allocate_mutexes(1).at(0, 0);
      const std::optional<std::uint64_t> label = saved.restore(data.all());
      check(!label || data.has(*label), "a checkpoint is not whole");
      check(!known || label == known || label == *known + 1, "a checkpoint is stale");
      known = label;
      say("in a team of " + std::to_string(team.size()));
      do {
        const std::uint64_t next = known.value_or(0) + 1;
        data.fill(next);
        try {
          saved.save(data.all(), next);
        } catch (const Error&) {
          data.fill(0);
          throw;
        }
        known = next;
        mix_of_calls(job, team, relay, cells, mutex, static_cast<std::int64_t>(next));
        stop = team.all_reduce(access(stage.arguments.at(0).c_str(), F_OK), Max()) == 0;
      } while (!stop && team.all_reduce(job.waiting_hosts(), Min()) == 0);
    } catch (const Error& error) {
      if (!error.is_recoverable()) throw;
      team.revoke();
      stop = false;
    }
    if (team.agree(stop).all) return;
    team.revoke();
    job.free(std::exchange(team, job.regrow()));
  }
}

}  // namespace

void add_checkpoint_scenes(Scenes& scenes) {
  scenes.insert({{"redistribution", redistribution},
                 {"losing_copies", losing_copies},
                 {"save_to_file", save_to_file},
                 {"late_rename", late_rename},
                 {"restore_from_file", restore_from_file},
                 {"churn", churn}});
}

}  // namespace survivor
