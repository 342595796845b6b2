#pragma once

#include <list>

#include "simulated_job.hpp"

namespace farside::test {

inline constexpr std::uint64_t kSegment = SimulatedRank::kSegment;

/// One rank's random operations on another, beside a model of that one's memory. Each buffer is
/// freed as soon as the queue says that it may be, so AddressSanitizer sees a later use.
class RandomOperations {
 public:
  RandomOperations(SimulatedJob& job, int origin, int target)
      : fabric_(job.fabric), rank_(job.ranks[origin]), target_(target) {}

  void start_one() {
    const std::size_t bytes = 8 * (1 + fabric_.below(fabric_.below(8) == 0 ? 50'000 : 40));
    const std::uint64_t offset = 8 * fabric_.below((model.size() - 2 * bytes) / 8);
    Open& open = open_.emplace_back();
    switch (fabric_.below(5)) {
      case 0: return put(open, offset, bytes);
      case 1: return get(open, offset, bytes);
      case 2: return fetch_add(open, offset);
      case 3: return get_accumulate(open, offset, bytes);
      default:
        open.result.resize(bytes);
        open.expected_status = ErrorCode::kOutOfRange;
        open.seq = rank_.submit(target_, GetOperation{{kSegment, model.size() - 4}, open.result});
    }
  }

  /// Checks those that have completed. True if none is left.
  bool reap() {
    OpQueue& queue = rank_.queue(target_);
    std::erase_if(open_, [&](Open& open) {
      if (queue.sent(open.seq)) open.source = std::vector<std::byte>();
      if (!queue.completed(open.seq)) return false;
      const std::optional<Error> error = queue.failures().take(open.seq);
      const ErrorCode status = error ? error->code() : kSuccess;
      // Once one is lost, all later ones are.
      if (status == ErrorCode::kUnreachable || lost != 0) {
        ++lost;
        EXPECT_NE(status, kSuccess);
        return true;
      }
      EXPECT_EQ(status, open.expected_status);
      EXPECT_TRUE(error || open.result == open.expected) << "operation " << open.seq;
      return true;
    });
    return open_.empty();
  }

  std::vector<std::byte> model = std::vector<std::byte>(TestMemory::kBytes);
  int lost = 0;

 private:
  struct Open {
    SeqNo seq = 0;
    std::vector<std::byte> source;
    std::vector<std::byte> result;
    std::vector<std::byte> expected;
    ErrorCode expected_status = kSuccess;
  };

  void put(Open& open, std::uint64_t offset, std::size_t bytes) {
    open.source = fabric_.random_bytes(bytes);
    copy_bytes(&model[offset], open.source);
    open.seq = rank_.submit(target_, PutOperation{{kSegment, offset}, open.source, true});
  }
  void get(Open& open, std::uint64_t offset, std::size_t bytes) {
    open.result.resize(bytes);
    open.expected.assign(&model[offset], &model[offset] + bytes);
    open.seq = rank_.submit(target_, GetOperation{{kSegment, offset}, open.result});
  }
  void add_to_model(Open& open, std::uint64_t offset, std::uint64_t amount) {
    open.expected.insert(open.expected.end(), &model[offset], &model[offset] + 8);
    copy_bytes(&model[offset], bytes_of(load<std::uint64_t>(&model[offset]) + amount));
  }
  void fetch_add(Open& open, std::uint64_t offset) {
    open.result.resize(8);
    add_to_model(open, offset, 77);
    open.seq = rank_.submit(target_,
                            atomic_operation({kSegment, offset}, {77, 0, detail::AtomicOp::kAdd, 8},
                                             open.result.data()));
  }
  /// Into every other word.
  void get_accumulate(Open& open, std::uint64_t offset, std::size_t bytes) {
    open.source = fabric_.random_bytes(bytes);
    open.result.resize(bytes);
    for (std::size_t at = 0; at < bytes; at += 8) {
      add_to_model(open, offset + 2 * at, load<std::uint64_t>(&open.source[at]));
    }
    open.seq = rank_.submit(
        target_,
        BlocksOperation{{kSegment, detail::get_accumulate_of<std::int64_t>({}, {}, {}).action},
                        Cursor(Strided{{bytes / 8, 2, 1}}, offset, 8),
                        open.source.data(),
                        open.result.data(),
                        false});
  }

  Fabric& fabric_;
  SimulatedRank& rank_;
  int target_;
  std::list<Open> open_;
};

/// Both ranks work on each other. `disturb(turn)` comes before each operation.
template <class Disturb>
std::array<RandomOperations, 2> run_both_ways(SimulatedJob& job, const Disturb& disturb) {
  std::array<RandomOperations, 2> sides{{{job, 0, 1}, {job, 1, 0}}};
  for (int turn = 0; turn < 150; ++turn) {
    disturb(turn);
    sides[job.fabric.below(2)].start_one();
    job.run_for(static_cast<int>(job.fabric.below(4)));
    for (RandomOperations& side : sides) side.reap();
  }
  EXPECT_TRUE(job.run_until([&] { return sides[0].reap() && sides[1].reap(); }));
  return sides;
}

}  // namespace farside::test
