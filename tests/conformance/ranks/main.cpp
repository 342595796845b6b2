#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <optional>
#include <set>

#include "fixture.hpp"
#include "protocol/coalescer.hpp"
#include "protocol/op_queue.hpp"
#include "transport/shm/mailbox.hpp"

namespace farside::conformance {
namespace {

Job* the_job = nullptr;
bool threaded = false;

std::byte pattern_byte(std::size_t at, std::uint64_t seed) {
  return static_cast<std::byte>((at + seed * 7919) % 251 + 1);
}

/// support/conformance.hpp reads the lines that begin with `passed case` and `skipped case`.
class EndJobOnFailure : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& test) override {
    name_ = std::string(test.test_suite_name()) + "." + test.name();
    if (job().rank() == 0) std::printf("%s\n", name_.c_str());
    std::fflush(stdout);
  }
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (result.skipped()) {
      std::printf("skipped case %s: %s\n", name_.c_str(), result.message());
      std::fflush(stdout);
    }
    if (!result.failed()) return;
    std::fprintf(stderr, "%s failed on rank %d at %s:%d\n%s\n", name_.c_str(), job().rank(),
                 result.file_name() == nullptr ? "" : result.file_name(), result.line_number(),
                 result.message());
    job().exit(1);
  }
  void OnTestEnd(const testing::TestInfo& test) override {
    // No message of one test may reach a handler whose captures have gone.
    job().quiesce();
    if (job().rank() == 0 && test.result()->Passed())
      std::printf("passed case %s\n", name_.c_str());
  }

  std::string name_;
};

}  // namespace

Job& job() { return *the_job; }
bool several_threads() { return threaded; }

std::string fresh_name() {
  static int made = 0;
  return "handler " + std::to_string(++made);
}

std::vector<std::byte> pattern(std::size_t bytes, std::uint64_t seed) {
  std::vector<std::byte> result(bytes);
  for (std::size_t at = 0; at < bytes; ++at) result[at] = pattern_byte(at, seed);
  return result;
}

testing::AssertionResult has_pattern(std::span<const std::byte> bytes, std::uint64_t seed) {
  std::vector<std::size_t> wrong;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (bytes[at] != pattern_byte(at, seed)) wrong.push_back(at);
  }
  if (wrong.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << wrong.size() << " of the " << bytes.size() << " bytes at " << bytes.data()
         << " are wrong, from byte " << wrong.front() << ", which is "
         << static_cast<int>(bytes[wrong.front()]) << ", to byte " << wrong.back();
}

bool all_zero(std::span<const std::byte> bytes) {
  return std::all_of(bytes.begin(), bytes.end(), [](std::byte one) { return one == std::byte{}; });
}

std::vector<std::size_t> threshold_sizes(std::size_t most) {
  std::vector<std::size_t> thresholds{1,
                                      8,
                                      kCacheLine - shm::Slot::kBodyOffset,
                                      shm::Ring::kMaxBodyBytes,
                                      FrameWriter::kBulkBytes,
                                      Coalescer::kBatchBytes,
                                      kChunkBytes / 2,
                                      kMaxMediumBytes,
                                      kChunkBytes,
                                      2 * kChunkBytes,
                                      OpQueue::kResponseWindow};
  for (const auto& size : shm::kCellClasses) thresholds.push_back(size.bytes - sizeof(shm::Cell));
  std::set<std::size_t> sizes{most};
  for (const std::size_t threshold : thresholds) {
    sizes.insert({threshold - 1, threshold, threshold + 1});
  }
  return {sizes.begin(), sizes.upper_bound(most)};
}

void compute_until_set(std::uint64_t& word) {
  while (std::atomic_ref(word).load() == 0) sched_yield();
}

}  // namespace farside::conformance

int main(int argc, char** argv) {
  using namespace farside::conformance;
  testing::InitGoogleTest(&argc, argv);
  if (GTEST_FLAG_GET(list_tests)) return RUN_ALL_TESTS();
  threaded = argc > 1 && std::string_view(argv[1]) == "--threads";
  farside::Job joined = farside::join(
      {.threads = threaded ? farside::Threads::kMultiple : farside::Threads::kSingle});
  the_job = &joined;

  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new EndJobOnFailure);
  const int result = RUN_ALL_TESTS();
  joined.finish();
  return result;
}
