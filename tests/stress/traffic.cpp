// Mixed traffic that checks itself, until the file in its argument exists. A rank that sees a wrong
// value prints WRONG. A second file gets a byte for each step.
// Guests may read `numbers`, which counts from 0, and add to `gifts`.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <farside/farside.hpp>
#include <fstream>
#include <mutex>
#include <numeric>
#include <vector>

namespace {

constexpr long kMostWords = 40'000;
constexpr long kSide = 48;

class Traffic {
 public:
  explicit Traffic(farside::Job& job) : job_(job) {}

  /// Each part leaves what the next step's checks expect.
  void step() {
    ++step_;
    put_and_get();
    update_shared_totals();
    send_messages();
    if (step_ % 8 == 0) allocate_in_a_team();
    if (step_ % 16 == 0) job_.control_barrier("step", std::chrono::minutes(1));
  }

 private:
  void expect(bool holds, const char* what) const {
    if (holds) return;
    std::printf("WRONG: %s on rank %d in step %ld\n", what, job_.rank(), step_);
    job_.exit(42);
  }

  [[nodiscard]] int peer() const { return static_cast<int>((job_.rank() + step_) % job_.size()); }

  /// From one word to several frames.
  [[nodiscard]] std::vector<long> words_of(int rank) const {
    std::vector<long> words(1 + step_ * step_ * 7919 % (step_ % 4 == 0 ? kMostWords : 200));
    std::iota(words.begin(), words.end(), step_ * 1000 + rank);
    return words;
  }

  void put_and_get() const {
    const std::vector<long> sent = words_of(job_.rank());
    job_.put(cells_.at(peer()), sent);
    std::vector<long> back(sent.size());
    job_.get(cells_.at(peer()), back);
    expect(back == sent, "a get after a put");
  }

  void update_shared_totals() const {
    matrix_.accumulate(matrix_.whole(), std::vector<double>(kSide * kSide, 1));
    job_.atomic_add(totals_.at(0, 0), 1);
    {
      const std::lock_guard held(mutex_);
      job_.put(totals_.at(0, 1), job_.get(totals_.at(0, 1)) + 1);
    }
    job_.barrier();
    const long total = step_ * job_.size();
    const std::span<double> own = matrix_.local().elements;
    expect(std::count(own.begin(), own.end(), total) == std::ssize(own), "an accumulate");
    expect(job_.atomic_load(totals_.at(0, 0)) == total, "an atomic");
    expect(job_.get(totals_.at(0, 1)) == total, "a mutex");
    expect(job_.all_reduce(step_, farside::Sum{}) == total, "an all-reduce");
  }

  void send_messages() const {
    expect(twice_.call(peer(), step_).get() == 2 * step_, "a call");
    const std::vector<long> sent = words_of(job_.rank());
    job_.send(peer(), 1, {}, std::as_bytes(std::span(sent)));
    const farside::Packet packet = job_.receive({.opcode = 1});
    const std::vector<long> wanted = words_of(packet.sender());
    const auto bytes = std::as_bytes(std::span(wanted));
    expect(std::equal(bytes.begin(), bytes.end(), packet.data().begin(), packet.data().end()),
           "a tagged message");
  }

  void allocate_in_a_team() const {
    const farside::Team half = *job_.split(job_.rank() % 2);
    const auto fresh = half.allocate<long>(1000);
    expect(job_.get(fresh.at(half.size() - 1, 999)) == 0, "a new segment");
    job_.free(half);
  }

  farside::Job& job_;
  long step_ = 0;
  farside::Segment<long> cells_ = job_.allocate<long>(kMostWords);
  farside::Segment<long> totals_ = job_.allocate<long>(2);
  farside::Array<double> matrix_ = job_.allocate_array<double>({kSide, kSide});
  farside::Mutex mutex_ = job_.allocate_mutexes(1).at(job_.size() - 1);
  farside::Handler<long(long)> twice_ =
      job_.define("twice", [](int /*from*/, long value) { return 2 * value; });
};

}  // namespace

int main(int argc, char** argv) {
  farside::Job job = farside::join();
  Traffic traffic(job);
  const auto numbers = job.allocate_array<long>({100'000});
  const std::span<long> own = numbers.local().elements;
  std::iota(own.begin(), own.end(), numbers.local().patch.lower[0]);
  const auto gifts = job.allocate_array<long>({64});
  job.expose("numbers", numbers);
  job.expose("gifts", gifts, farside::GuestAccess::kReadWrite);
  std::printf("rank %d runs\n", job.rank());
  std::fflush(stdout);

  while (job.all_reduce(access(argv[1], F_OK), farside::Max{}) != 0) {
    traffic.step();
    if (argc > 2 && job.rank() == 0) std::ofstream(argv[2], std::ios::app) << '.';
  }

  std::vector<long> given(64);
  gifts.get(gifts.whole(), given);
  const auto [least, most] = std::minmax_element(given.begin(), given.end());
  if (job.rank() == 0) std::printf("gifts from %ld to %ld\n", *least, *most);
  job.finish();
}
