// A job that exposes one of everything, and then does what guests' messages to rank 0 say. Rank 0
// prints `done` or the error after each. An array's elements count up from 0 in row-major order.
//
//   exhibit [MIB of the array "big"]

#include <algorithm>
#include <atomic>
#include <bit>
#include <complex>
#include <cstdio>
#include <farside/farside.hpp>
#include <map>
#include <sstream>
#include <string>

namespace {

using farside::GuestAccess;

enum : farside::Opcode { kCommand = 1, kLetter, kNeverReceived };

constexpr std::size_t kFlickering = 8 * 1024;

struct Point {
  float x, y, z;
};

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

template <class T>
farside::Array<T> counting(const farside::Job& job, const farside::Index& shape,
                           farside::Blocks blocks = farside::Blocks::kAutomatic) {
  farside::Array<T> array = job.allocate_array<T>(shape, {.blocks = blocks});
  const farside::LocalBlock<T> own = array.local();
  for (std::size_t at = 0; at < own.elements.size(); ++at) {
    std::int64_t rest = static_cast<std::int64_t>(at);
    std::int64_t number = 0;
    std::int64_t stride = 1;
    for (std::size_t dimension = shape.size(); dimension-- != 0; stride *= shape[dimension]) {
      number += (own.patch.lower[dimension] + rest % own.patch.extent(dimension)) * stride;
      rest /= own.patch.extent(dimension);
    }
    own.elements[at] = static_cast<T>(static_cast<double>(number));
  }
  return array;
}

class Exhibit {
 public:
  Exhibit(const farside::Job& job, long big_mib)
      : job_(job),
        grid_(counting<double>(job, {37, 53})),
        counters_(job.allocate<std::int64_t>(8)) {
    constexpr auto kOpen = GuestAccess::kReadWrite;
    job.expose("grid", grid_, kOpen);
    job.expose("counters", counters_, kOpen);
    job.expose("frozen", counting<std::int32_t>(job, {3, 4, 5, 6}));
    job.expose("cube", counting<std::int64_t>(job, {45, 64, 70}), kOpen);
    job.expose("wide", counting<float>(job, {3, 200'001}, farside::Blocks::kColumns), kOpen);
    job.expose("waves", counting<std::complex<double>>(job, {3}), kOpen);
    job.expose("flags", counting<bool>(job, {5}), kOpen);
    job.expose("points", job.allocate_array<Point>({30'000}), kOpen);
    job.expose("raw", job.allocate<std::byte>(4096 * job.rank()), kOpen);
    job.expose("big", counting<double>(job, {big_mib * 128, 1024}, farside::Blocks::kRows), kOpen);
    const farside::Team odd = job.split(job.rank() % 2, -job.rank()).value();
    if (job.rank() % 2 == 1) {
      const auto ranks = odd.allocate_array<std::uint16_t>({odd.size()});
      ranks.local().elements[0] = job.rank();
      job.expose("odd", ranks);
      job.join_group("odd");
    }
    job.accept_guest_messages({kCommand, kLetter, kNeverReceived});
  }

  void obey(const std::string& verb, const std::string& name) {
    if (verb == "make") {
      made_[name] = counting<double>(job_, {1024, 1024});
      job_.expose(name, made_[name], GuestAccess::kReadWrite);
    } else if (verb == "expose") {
      job_.expose(name, grid_);
    } else if (verb == "disagree") {
      job_.expose(name + std::to_string(job_.rank()), grid_);
    } else if (verb == "withdraw") {
      job_.withdraw(name);
    } else if (verb == "free") {
      job_.free(made_.at(name));
    } else if (verb == "flicker") {
      flicker(made_.at(name));
    } else if (verb == "contend") {
      contend();
    } else if (verb == "exit") {
      job_.exit(std::stoi(name));
    } else if (verb == "fail") {
      job_.report_failure("a guest has said so", std::stoi(name));
      job_.exit(0);
    } else if (verb == "letters") {
      show_letters();
    }
  }

 private:
  /// Adds to an element and to a counter until a guest sets the next counter, and says how often.
  void contend() const {
    const double one = 1;
    long turns = 0;
    for (; job_.fetch_add(counters_.at(0, 1), std::int64_t{0}) == 0; ++turns) {
      grid_.accumulate({{0, 0}, {1, 1}}, std::span(&one, 1));
      job_.fetch_add(counters_.at(0, 0), std::int64_t{1});
    }
    job_.barrier();
    turns = job_.all_reduce(turns, farside::Sum());
    if (job_.rank() == 0) say("turns " + std::to_string(turns));
  }

  /// Turns all bits of some elements on and off, each in one store, until a guest sets counter 2.
  void flicker(const farside::Array<double>& array) const {
    const std::span<double> elements = array.local().elements.first(kFlickering);
    for (std::uint64_t bits = 0; job_.fetch_add(counters_.at(0, 2), std::int64_t{0}) == 0;
         bits = ~bits) {
      for (double& element : elements) {
        std::atomic_ref(element).store(std::bit_cast<double>(bits), std::memory_order_relaxed);
      }
    }
  }

  void show_letters() const {
    while (const auto letter = job_.try_receive({kLetter})) {
      std::string line = "letter to " + std::to_string(job_.rank()) + " from " +
                         (letter->sender() == farside::kGuest ? "a guest: " : "a rank: ");
      for (const std::uint64_t word : letter->words()) line += std::to_string(word) + ' ';
      say(line.append(reinterpret_cast<const char*>(letter->data().data()), letter->size()));
    }
  }

  const farside::Job& job_;
  farside::Array<double> grid_;
  farside::Segment<std::int64_t> counters_;
  std::map<std::string, farside::Array<double>> made_;
};

std::string next_command(const farside::Job& job) {
  std::string text(512, ' ');
  if (job.rank() == 0) {
    const farside::Packet packet = job.receive({kCommand, farside::kGuest});
    text.replace(0, packet.size(), reinterpret_cast<const char*>(packet.data().data()),
                 packet.size());
  }
  job.broadcast(text, 0);
  return text;
}

}  // namespace

int main(int argc, char** argv) {
  farside::Job job = farside::join();
  Exhibit exhibit(job, argc > 1 ? std::stol(argv[1]) : 1);
  for (std::string outcome = "done";;) {
    job.barrier();
    if (job.rank() == 0) say(outcome);
    std::string verb;
    std::string name;
    std::istringstream(next_command(job)) >> verb >> name;
    if (verb == "finish") break;
    try {
      exhibit.obey(verb, name);
      outcome = "done";
    } catch (const farside::Error& error) {
      outcome = std::string("done with ") + error.what();
    }
  }
  job.finish();
}
