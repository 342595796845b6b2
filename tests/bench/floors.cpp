// Bare loops that do a benchmark's work and nothing else, on two pinned threads. For each name
// among its arguments it prints "NAME NANOSECONDS", the median of five batches. With `tcp=ADDRESS`
// last, the work goes over a socket from that address of this host to itself.

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "base/failure.hpp"
#include "base/fd.hpp"
#include "transport/shm/doorbell.hpp"

namespace {

constexpr long kSlots = 512;

struct alignas(64) Line {
  std::atomic<long> number;
  long payload;
};

struct Shared {
  std::array<Line, kSlots> forth;
  std::array<Line, kSlots> back;
  alignas(128) Line word;
};

void pin_to_allowed_cpu(const cpu_set_t& allowed, int position) {
  int cpu = 0;
  while (CPU_ISSET(cpu, &allowed) == 0 || position-- > 0) ++cpu;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  sched_setaffinity(0, sizeof one, &one);
}

void await(const Line& line, long least) {
  while (line.number.load(std::memory_order_acquire) < least) farside::relax_cpu();
}

void publish(Line& line, long number) {
  line.payload = number;
  line.number.store(number, std::memory_order_release);
}

void keep(const void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

template <class Step>
auto repeated(long count, Step step) {
  return [=](Shared& shared) {
    for (long turn = 1; turn <= count; ++turn) step(shared, turn);
  };
}

class Floors {
 public:
  explicit Floors(std::set<std::string> wanted) : wanted_(std::move(wanted)) {
    sched_getaffinity(0, sizeof allowed_, &allowed_);
    pin_to_allowed_cpu(allowed_, 0);
  }

  template <class Own, class Other>
  void measure(const char* name, long count, Own own, Other other) {
    if (!wanted_.contains(name)) return;
    std::array<double, 5> runs{};
    for (double& run : runs) {
      const auto shared = std::make_unique<Shared>();
      std::atomic<bool> ready = false;
      const std::jthread partner([&] {
        pin_to_allowed_cpu(allowed_, CPU_COUNT(&allowed_) - 1);
        ready = true;
        repeated(count, other)(*shared);
      });
      while (!ready) std::this_thread::yield();
      const auto start = std::chrono::steady_clock::now();
      repeated(count, own)(*shared);
      run = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
                .count();
    }
    std::sort(runs.begin(), runs.end());
    std::printf("%s %.3f\n", name, runs[2] / static_cast<double>(count));
  }

  template <class Own>
  void measure(const char* name, long count, Own own) {
    measure(name, count, own, [](Shared& /*shared*/, long /*turn*/) {});
  }

 private:
  std::set<std::string> wanted_;
  cpu_set_t allowed_{};
};

void measure_messages(Floors& floors) {
  const auto ask = [](Shared& shared, long turn) {
    publish(shared.forth[turn % kSlots], turn);
    await(shared.back[turn % kSlots], turn);
  };
  const auto answer = [](Shared& shared, long turn) {
    await(shared.forth[turn % kSlots], turn);
    publish(shared.back[turn % kSlots], turn);
  };
  floors.measure("request_reply", 200'000, ask, answer);
  floors.measure(
      "flood", 4'000'000,
      [](Shared& shared, long turn) {
        if (turn % 128 == 0) await(shared.word, turn + 128 - kSlots);
        publish(shared.forth[turn % kSlots], turn);
      },
      [](Shared& shared, long turn) {
        await(shared.forth[turn % kSlots], turn);
        if (turn % 128 == 0) publish(shared.word, turn);
      });
  const auto arrive = [](Shared& shared, long turn) {
    shared.word.number.fetch_add(1);
    await(shared.word, 2 * turn);
  };
  floors.measure("barrier", 500'000, arrive, arrive);
}

void measure_memory(Floors& floors) {
  constexpr std::size_t kRow = 512;
  constexpr std::size_t kLargeBytes = 4 << 20;
  std::vector<double> near_storage(kLargeBytes / sizeof(double), 1);
  std::vector<double> far_storage(kLargeBytes / sizeof(double) + kRow, 1);
  double* near = near_storage.data();
  // On a page boundary, as a segment is.
  void* start = far_storage.data();
  std::size_t space = far_storage.size() * sizeof(double);
  auto* far = static_cast<double*>(std::align(4096, kLargeBytes, start, space));

  floors.measure("fetch_add", 4'000'000, [](Shared& shared, long /*turn*/) {
    shared.word.payload = shared.word.number.fetch_add(1);
  });
  floors.measure("put_4m", 300, [=](Shared& /*shared*/, long /*turn*/) {
    std::memcpy(far, near, kLargeBytes);
    keep(far);
  });
  const auto patches = [&]<std::size_t Side>(const char* get, const char* accumulate, long count) {
    floors.measure(get, count, [=](Shared& /*shared*/, long /*turn*/) {
      for (std::size_t row = 0; row < Side; ++row) {
        std::memcpy(near + row * Side, far + row * kRow, Side * sizeof(double));
      }
      keep(near);
    });
    floors.measure(accumulate, count, [=](Shared& /*shared*/, long /*turn*/) {
      for (std::size_t row = 0; row < Side; ++row) {
        double* __restrict to = far + row * kRow;
        const double* __restrict from = near + row * Side;
        for (std::size_t at = 0; at < Side; ++at) to[at] += from[at];
      }
      keep(far);
    });
  };
  patches.operator()<256>("get_256", "accumulate_256", 2'000);
  patches.operator()<16>("get_16", "accumulate_16", 300'000);
}

std::array<farside::Fd, 2> connect_to_self(const char* host) {
  using farside::Fd;
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {inet_addr(host)}};
  auto* place = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  const Fd listener(socket(AF_INET, SOCK_STREAM, 0));
  Fd caller(socket(AF_INET, SOCK_STREAM, 0));
  const int on = 1;
  for (const int fd : {listener.get(), caller.get()}) {
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  if (bind(listener.get(), place, length) != 0 || listen(listener.get(), 1) != 0 ||
      getsockname(listener.get(), place, &length) != 0 ||
      connect(caller.get(), place, length) != 0) {
    farside::fail_errno("connect");
  }
  return {std::move(caller), Fd(accept(listener.get(), nullptr, nullptr))};
}

/// Each sends some bytes and gets some back, and never sleeps. Nothing is packed or added.
void measure_socket(Floors& floors, const char* host) {
  const std::array<farside::Fd, 2> ends = connect_to_self(host);
  std::array<std::vector<char>, 2> buffers;
  // A larger call holds the socket's lock against the other end for too long.
  static constexpr std::size_t kPieceBytes = 128 * 1024;
  const auto move = [&](auto call, int side, std::size_t bytes) {
    buffers[side].resize(std::max(buffers[side].size(), bytes));
    for (std::size_t done = 0; done < bytes;) {
      const ssize_t count = call(ends[side].get(), &buffers[side][done],
                                 std::min(bytes - done, kPieceBytes), MSG_DONTWAIT);
      if (count < 0 && errno != EAGAIN) farside::fail_errno("use a socket");
      done += std::max<ssize_t>(count, 0);
    }
  };
  const auto exchange = [&](const char* name, long count, std::size_t forth, std::size_t back) {
    floors.measure(
        name, count,
        [&](Shared& /*shared*/, long /*turn*/) {
          move(send, 0, forth);
          move(recv, 0, back);
        },
        [&](Shared& /*shared*/, long /*turn*/) {
          move(recv, 1, forth);
          move(send, 1, back);
        });
  };
  constexpr std::size_t kPatchBytes = 256 * 256 * sizeof(double);
  exchange("request_reply", 3'000, 8, 8);
  exchange("put_flush", 3'000, 8, 8);
  exchange("put_4m", 30, 4 << 20, 8);
  exchange("accumulate_256", 200, kPatchBytes, 8);
  exchange("get_256", 200, 8, kPatchBytes);
}

}  // namespace

int main(int argc, char** argv) {
  const std::set<std::string> wanted(argv + 1, argv + argc);
  Floors floors(wanted);
  if (std::string_view(argv[argc - 1]).starts_with("tcp=")) {
    measure_socket(floors, argv[argc - 1] + 4);
  } else {
    measure_messages(floors);
    measure_memory(floors);
  }
}
