// The C++ ranks of test_mixed.py, whose Python ranks make the same collective calls.

#include <cstdio>
#include <farside/farside.hpp>
#include <numeric>

namespace {

struct Point {
  double x;
  std::int32_t id;
};

}  // namespace

int main() {
  farside::Job job = farside::join();
  const int python = job.size() - 1;
  const auto points = job.allocate<Point>(1);
  const auto grid = job.allocate_array<float>({4, 6});
  const auto tasks = job.allocate_counter();
  const auto describe =
      job.define("describe", [](int /*from*/, std::string_view text, std::span<const short> numbers,
                                bool loud, Point point) {
        return std::string(text) + (loud ? "!" : ".") +
               std::to_string(std::reduce(numbers.begin(), numbers.end(), point.id));
      });
  const auto halves = job.define(
      "halves", [](int /*from*/, std::size_t count) { return std::vector<double>(count, 0.5); });
  const auto ping = job.define("ping", [](int /*from*/) {});

  job.put(points.at(python), Point{1.5, 7});
  grid.accumulate(grid.whole(), std::vector<float>(24, 1));
  static_cast<void>(tasks.next());
  job.barrier();
  const std::array<short, 2> numbers{1, 2};
  ping.call(python).get();
  job.send(python, 4, {9});
  const std::string said = describe.call(python, "from C++", numbers, true, {0, 10}).get();
  const std::size_t count = halves.call(python, 20'000).get().size();
  const long sum = job.all_reduce(1L, farside::Sum{});
  std::printf("%s %zu %ld %zu\n", said.c_str(), count, sum,
              job.all_gatherv(numbers).elements.size());
  job.finish();
}
