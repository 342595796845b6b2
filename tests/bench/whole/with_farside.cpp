// The programs of kernels.h in Farside. Each is checked once, and then timed.

#include <array>
#include <farside/farside.hpp>
#include <functional>
#include <vector>

#include "../peers/measure.h"
#include "kernels.h"

namespace {

farside::Job* the_job = nullptr;

void require(int right, const char* name) {
  if (right != 0) return;
  std::fprintf(stderr, "%s has a wrong result\n", name);
  the_job->exit(1);
}

void time_as(const char* name, const std::function<void(long)>& batch) {
  static const std::function<void(long)>* running = nullptr;
  running = &batch;
  measure(name, [](long count) { (*running)(count); });
}

void measure_updates(farside::Job& job) {
  const auto table = job.allocate<std::uint64_t>(kOwnWords);
  std::uint64_t* own = table.local().data();
  const auto apply = job.define("apply", [own](int /*from*/, std::span<const std::uint64_t> some) {
    apply_updates(own, some.data(), static_cast<int>(some.size()));
  });
  std::vector<std::uint64_t> drawn(kLookAhead);
  std::vector<std::uint64_t> buckets(drawn.size() * job.size());
  std::vector<int> counts(job.size());

  const std::function by_messages = [&](long turns) {
    for (long turn = 0; turn < turns; ++turn) {
      draw_updates(drawn.data(), rank, turn);
      sort_updates(drawn.data(), job.size(), buckets.data(), counts.data());
      for (int to = 0; to < job.size(); ++to) {
        if (to != rank) apply.send(to, std::span(buckets).subspan(to * drawn.size(), counts[to]));
      }
      apply_updates(own, &buckets[rank * drawn.size()], counts[rank]);
      job.poll();
    }
    job.quiesce();
  };
  const std::function by_atomics = [&](long turns) {
    for (long turn = 0; turn < turns; ++turn) {
      draw_updates(drawn.data(), rank, turn);
      for (const std::uint64_t update : drawn) {
        job.atomic_xor(table.at(owner_of(update, job.size()), index_of(update)), update);
      }
    }
    job.barrier();
  };
  for (const auto& update : {by_messages, by_atomics}) {
    update(20);
    require(updates_are_right(own, rank, job.size(), 20), "updates");
    job.barrier();
  }
  for (const auto& update : {by_messages, by_atomics}) time_as("updates", update);
}

void measure_heat(farside::Job& job) {
  const int rows = kPlateSide / job.size();
  const long cells = (rows + 2L) * kPlateSide;
  const auto plates = job.allocate<double>(2 * cells);
  // Steps whose halo has come from above, and from below.
  const auto arrived = job.allocate<long>(2);
  const bool has_above = rank > 0;
  const bool has_below = rank < job.size() - 1;
  double* own = plates.local().data();
  for (const long plate : {0, 1}) fill_plate(own + plate * cells, rank, job.size());
  job.barrier();

  long done = 0;
  const std::function heat = [&](long steps) {
    for (const long end = done + steps; done < end; ++done) {
      const long before = done % 2 * cells;
      const auto send = [&](int to, long row, long halo_row, int side) {
        job.put_signal(plates.at(to, before + halo_row * kPlateSide),
                       {own + before + row * kPlateSide, kPlateSide}, arrived.at(to, side),
                       done + 1);
      };
      const auto relax = [&](int first, int last) {
        relax_rows(own + before, own + cells - before, first, last + 1);
      };
      if (has_above) send(rank - 1, 1, rows + 1, 1);
      if (has_below) send(rank + 1, rows, 0, 0);
      relax(2, rows - 1);
      if (has_above) job.wait_until(arrived.at(rank, 0), farside::Compare::kGreater, done);
      if (has_below) job.wait_until(arrived.at(rank, 1), farside::Compare::kGreater, done);
      relax(1, 1);
      relax(rows, rows);
    }
  };
  heat(20);
  require(plate_is_right(own, rank, job.size(), 20), "heat");
  time_as("heat", heat);
}

void measure_transpose(farside::Job& job) {
  const int side = kMatrixSide / job.size();
  const std::uint64_t length = side;
  std::vector<double> matrix(length * kMatrixSide);
  fill_matrix(matrix.data(), rank, job.size());
  const auto transposed = job.allocate<double>(matrix.size());
  std::vector<double> outgoing(length * length);

  const std::function transpose = [&](long count) {
    for (long turn = 0; turn < count; ++turn) {
      for (int step = 1; step <= job.size(); ++step) {
        const int to = (rank + step) % job.size();
        if (job.shares_memory_with(to)) {
          transpose_square(&transposed.direct(to)[rank * length], kMatrixSide, &matrix[to * length],
                           side);
          continue;
        }
        transpose_square(outgoing.data(), side, &matrix[to * length], side);
        job.put(transposed.at(to, rank * length), outgoing,
                farside::Strided{{length, kMatrixSide, length}, {length, 1, 1}});
      }
      job.barrier();
    }
  };
  transpose(1);
  require(transpose_is_right(transposed.local().data(), rank, job.size()), "transpose");
  time_as("transpose", transpose);
}

}  // namespace

static void synchronize() { the_job->barrier(); }

static int verdict_of_rank_0(int verdict) {
  the_job->broadcast(std::span(&verdict, 1), 0);
  return verdict;
}

int main(int /*argc*/, char** argv) {
  farside::Job job = farside::join();
  the_job = &job;
  start_measuring(job.rank(), job.size(), argv);
  for (int turn = 0; turn < 10; ++turn) job.barrier();
  if (is_wanted("start_end") == 0) {
    measure_updates(job);
    measure_heat(job);
    measure_transpose(job);
  }
  job.finish();
}
