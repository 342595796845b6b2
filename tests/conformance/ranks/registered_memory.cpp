#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include "fixture.hpp"

namespace farside::conformance {
namespace {

/// Each rank's own vector, and the pointers to all of them.
template <class T>
struct Registered {
  explicit Registered(std::size_t count) : own(count), all(job().size()) {
    const GlobalPtr<T> pointer = job().register_memory(std::span(own));
    job().all_gather(pointer, all);
  }
  Registered(const Registered&) = delete;
  ~Registered() {
    job().barrier();
    job().deregister_memory(all[job().rank()]);
  }

  std::vector<T> own;
  std::vector<GlobalPtr<T>> all;
};

TEST(RegisteredMemory, TakesPutsAndGetsOfAnySize) {
  constexpr std::size_t kMost = 1 << 20;
  const Registered<std::byte> memory(kMost + 1);
  for (const std::size_t size : threshold_sizes(kMost)) {
    const std::vector<std::byte> sent = pattern(size, size);
    job().put(memory.all[next_rank()] + 1, std::span(sent));
    job().barrier();
    EXPECT_TRUE(has_pattern(std::span(memory.own).subspan(1, size), size));
    std::vector<std::byte> back(size);
    job().get_async(memory.all[previous_rank()] + 1, std::span(back)).wait();
    EXPECT_TRUE(has_pattern(back, size));
    job().barrier();
  }
  EXPECT_EQ(memory.own[0], std::byte{0});
}

TEST(RegisteredMemory, LosesNoAtomicOrAccumulate) {
  constexpr int kEach = 200;
  const Registered<std::int64_t> memory(2);
  const std::array<std::int64_t, 2> ones{1, 1};
  for (int turn = 0; turn < kEach; ++turn) {
    job().accumulate(memory.all[0], std::span(ones));
    job().atomic_add(memory.all[0], 1);
    EXPECT_GE(job().fetch_add(memory.all[0], 1), 3 * turn + 2);
  }
  job().barrier();
  const int each = job().rank() == 0 ? kEach * job().size() : 0;
  EXPECT_THAT(memory.own, testing::ElementsAre(3 * each, each));
}

TEST(RegisteredMemory, DataThatIsRefusedGetsNoSignal) {
  const Registered<int> memory(1);
  const Scoped<std::uint64_t> signal(1);
  const std::array<int, 2> two{};
  EXPECT_THROW(job().put_signal(memory.all[next_rank()], two, signal.at(next_rank()), 1), Error);
  job().barrier();
  EXPECT_EQ(signal.local()[0], 0U);
}

TEST(RegisteredMemory, TakesNoMemoryForAReservation) {
  constexpr std::size_t kBytes = std::size_t{1} << 37;
  void* const reserved = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(reserved, MAP_FAILED);
  const auto resident_bytes = [] {
    long size = 0;
    long resident = 0;
    std::ifstream("/proc/self/statm") >> size >> resident;
    return resident * sysconf(_SC_PAGESIZE);
  };
  const long before = resident_bytes();
  const auto memory = job().register_memory(std::span(static_cast<char*>(reserved), kBytes));
  // Its stripe table has 128 MiB of addresses.
  EXPECT_LT(resident_bytes() - before, 32 << 20);
  job().deregister_memory(memory);
  munmap(reserved, kBytes);
}

TEST(RegisteredMemory, RefusesWhatIsOutsideItOrComesTooLate) {
  const auto fails_with = [](ErrorCode code) {
    return testing::Throws<Error>(testing::Property(&Error::code, code));
  };
  GlobalPtr<int> far;
  std::array<int, 2> two{};
  {
    const Registered<int> memory(4);
    far = memory.all[next_rank()];
    EXPECT_THAT([&] { job().get(far + 3, std::span(two)); }, fails_with(ErrorCode::kOutOfRange));
    EXPECT_THAT([&] { job().fetch_add(far + 4, 1); }, fails_with(ErrorCode::kOutOfRange));
    EXPECT_THAT([&] { job().get(far + 1000, std::span(two)); }, fails_with(ErrorCode::kOutOfRange));
    EXPECT_EQ(job().fetch_add(far + 3, 1), 0);
  }
  job().barrier();
  const Registered<int> later(4);
  EXPECT_THAT([&] { job().get(far, std::span(two)); },
              testing::Throws<Error>(
                  testing::Property(&Error::message, testing::HasSubstr("deregistered"))));
}

}  // namespace
}  // namespace farside::conformance
