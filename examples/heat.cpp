// Heat spreads over a plate whose edge is held at fixed temperatures: a five-point stencil. In each
// step a rank gets the halo around its block from whoever owns it, and updates the inside of the
// block while that travels. Rank 0 checks the result against a serial run.
//
//   farside run -n 4 -- heat [ROWS [COLUMNS [STEPS]]]
//
// With --forever it runs until a guest sends rank 0 a message of opcode 1. Guests can read and
// write the plate as `temperature`; what they write to its edge stays. Rank 0's `steps` counts.
//
//   farside run -n 4 --job heat -- heat --forever [ROWS [COLUMNS]]
//
// With --survive it outlives lost hosts, and takes in their replacements. Each host then prints a
// checksum of the plate.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdio>
#include <farside/farside.hpp>
#include <utility>
#include <vector>

#include "arguments.hpp"

namespace {

using farside::Patch;
using Field = farside::Array<double>;
using Block = farside::LocalBlock<double>;

/// Uneven everywhere, so that a wrong halo shows after a single step.
double initial_temperature(long row, long column) {
  return 50 + 50 * std::sin(static_cast<double>(row * row + 3 * column));
}

/// `at(row, column)` gives the temperatures of the step before.
double next_temperature(const auto& at, long row, long column) {
  return 0.2 * (at(row, column) + at(row - 1, column) + at(row + 1, column) + at(row, column - 1) +
                at(row, column + 1));
}

void for_each_cell(const Patch& patch, const auto& visit) {
  for (long row = patch.lower[0]; row < patch.upper[0]; ++row) {
    for (long column = patch.lower[1]; column < patch.upper[1]; ++column) visit(row, column);
  }
}

Patch without_edge(const Patch& patch) {
  return {{patch.lower[0] + 1, patch.lower[1] + 1}, {patch.upper[0] - 1, patch.upper[1] - 1}};
}

/// Collective.
Field make_plate(const farside::Team& team, long rows, long columns) {
  Field field = team.allocate_array<double>({rows, columns});
  const Block own = field.local();
  for_each_cell(own.patch, [&](long row, long column) {
    own(row, column) = initial_temperature(row, column);
  });
  return field;
}

/// Computes this rank's block of `after`.
void step(const Field& before, const Field& after) {
  const Block own = before.local();
  const Block result = after.local();
  const long top = std::max(own.patch.lower[0], 1L);
  const long left = std::max(own.patch.lower[1], 1L);
  const long bottom = std::min(own.patch.upper[0], before.shape()[0] - 1);
  const long right = std::min(own.patch.upper[1], before.shape()[1] - 1);
  if (top >= bottom || left >= right) return;

  std::vector<double> above(right - left);
  std::vector<double> below(right - left);
  std::vector<double> to_left(bottom - top);
  std::vector<double> to_right(bottom - top);
  const std::array halo{before.get_async({{top - 1, left}, {top, right}}, above),
                        before.get_async({{bottom, left}, {bottom + 1, right}}, below),
                        before.get_async({{top, left - 1}, {bottom, left}}, to_left),
                        before.get_async({{top, right}, {bottom, right + 1}}, to_right)};

  for_each_cell(without_edge({{top, left}, {bottom, right}}), [&](long row, long column) {
    result(row, column) = next_temperature(own, row, column);
  });

  for (const farside::Requests& side : halo) side.wait();
  const auto with_halo = [&](long row, long column) {
    if (row < top) return above.at(column - left);
    if (row == bottom) return below.at(column - left);
    if (column < left) return to_left.at(row - top);
    if (column == right) return to_right.at(row - top);
    return own(row, column);
  };
  const auto update = [&](long row, long column) {
    result(row, column) = next_temperature(with_halo, row, column);
  };
  for (long column = left; column < right; ++column) {
    update(top, column);
    update(bottom - 1, column);
  }
  for (long row = top; row < bottom; ++row) {
    update(row, left);
    update(row, right - 1);
  }
}

/// The same sums are done in the same order, so the results are equal to the last bit.
bool equals_serial_run(const Field& field, long steps) {
  const Patch plate = field.whole();
  std::vector<double> before(plate.size());
  for_each_cell(plate, [&](long row, long column) {
    Block{plate, before}(row, column) = initial_temperature(row, column);
  });
  std::vector<double> after = before;
  for (long done = 0; done < steps; ++done) {
    for_each_cell(without_edge(plate), [&](long row, long column) {
      Block{plate, after}(row, column) = next_temperature(Block{plate, before}, row, column);
    });
    std::swap(before, after);
  }
  std::vector<double> computed(plate.size());
  field.get(plate, computed);
  return computed == before;
}

void run_for_guests(const farside::Job& job, const Field& field, const Field& spare) {
  constexpr farside::Opcode kStop = 1;
  const auto steps = job.allocate<std::int64_t>(job.rank() == 0 ? 1 : 0);
  job.accept_guest_messages({kStop});
  job.expose("steps", steps);
  job.expose("temperature", field, farside::GuestAccess::kReadWrite);
  if (job.rank() == 0) {
    std::printf("heat: job %s exposes temperature\n", job.name().c_str());
    std::fflush(stdout);
  }

  const Block own = field.local();
  const Block next = spare.local();
  const Patch inside = without_edge(field.whole());
  const Patch own_inside{{std::max(own.patch.lower[0], inside.lower[0]),
                          std::max(own.patch.lower[1], inside.lower[1])},
                         {std::min(own.patch.upper[0], inside.upper[0]),
                          std::min(own.patch.upper[1], inside.upper[1])}};
  for (int stop = 0; stop == 0;) {
    step(field, spare);
    // Like a barrier: nobody reads `field` any more.
    stop = job.all_reduce(job.try_receive({kStop}) ? 1 : 0, farside::Max());
    // Copied and not swapped, so that the name always means the latest step.
    for_each_cell(own_inside, [&](long row, long column) { own(row, column) = next(row, column); });
    for (std::int64_t& count : steps.local()) ++count;
    job.barrier();
  }
}

/// Collective. It does not depend on who has which block.
std::uint64_t checksum_of(const farside::Team& team, const Field& field) {
  const Block own = field.local();
  std::uint64_t sum = 0;
  for_each_cell(own.patch, [&](long row, long column) {
    sum += std::bit_cast<std::uint64_t>(own(row, column)) *
           (2 * (row * field.shape()[1] + column) + 1);
  });
  return team.all_reduce(sum, farside::Sum());
}

/// Goes on from the checkpoint. False if it stops early, to let a host in.
bool resume(const farside::Job& job, const farside::Team& team, farside::Checkpoint& saved,
            const std::array<long, 3>& numbers, std::uint64_t& checksum) {
  constexpr long kStepsPerCheckpoint = 500;
  const auto [rows, columns, steps] = numbers;
  Field field = make_plate(team, rows, columns);
  Field spare = make_plate(team, rows, columns);
  long done = 0;
  try {
    done = static_cast<long>(saved.restore({field}).value_or(0));
  } catch (const farside::Error& error) {
    if (error.code() != farside::ErrorCode::kDataLost) throw;
  }
  if (team.rank() == 0) std::fprintf(stderr, "heat: step %ld on %d ranks\n", done, team.size());
  while (done < steps) {
    saved.save({field}, done);
    if (team.size() < job.size() && team.all_reduce(job.waiting_hosts(), farside::Min()) != 0) {
      return false;
    }
    for (const long last = std::min(steps, done + kStepsPerCheckpoint); done < last; ++done) {
      step(field, spare);
      team.barrier();
      std::swap(field, spare);
    }
  }
  checksum = checksum_of(team, field);
  return true;
}

/// Runs `work`, as far as no lost host ends it.
void until_loss(const auto& work) {
  try {
    work();
  } catch (const farside::Error& error) {
    if (!error.is_recoverable()) throw;
  }
}

void run_surviving(farside::Job& job, const std::array<long, 3>& numbers) {
  farside::Checkpoint saved;
  std::uint64_t checksum = 0;
  for (farside::Team team = job.regrow();;) {
    bool done = false;
    until_loss([&] { done = resume(job, team, saved, numbers, checksum); });
    if (team.agree(done).all) break;
    const farside::Team old = std::exchange(team, job.regrow());
    until_loss([&] { job.free(old); });
  }
  if (job.host_team().rank() == 0) {
    std::printf("heat: %ld x %ld after %ld steps has the checksum %016lx\n", numbers[0], numbers[1],
                numbers[2], checksum);
  }
  job.finish();
}

}  // namespace

int main(int argc, char** argv) {
  const bool survive = take_flag(argc, argv, "--survive");
  const bool forever = !survive && take_flag(argc, argv, "--forever");
  farside::Job job = farside::join({.survive = survive});
  const std::array numbers = read_numbers<3>(
      job, argc, argv, "heat [--forever | --survive] [ROWS [COLUMNS [STEPS]]]", {200, 300, 100});
  if (survive) {
    run_surviving(job, numbers);
    return 0;
  }

  const auto [rows, columns, steps] = numbers;
  Field field = make_plate(job, rows, columns);
  Field spare = make_plate(job, rows, columns);
  job.barrier();

  if (forever) {
    run_for_guests(job, field, spare);
    job.finish();
    return 0;
  }

  for (long done = 0; done < steps; ++done) {
    step(field, spare);
    job.barrier();  // all blocks of `spare` are written, and nobody reads `field` any more
    std::swap(field, spare);
  }

  if (job.rank() == 0) {
    const bool equal = equals_serial_run(field, steps);
    std::printf("heat: %ld x %ld after %ld steps on %d rank%s %s the serial result\n", rows,
                columns, steps, job.size(), job.size() == 1 ? "" : "s",
                equal ? "equals" : "DIFFERS from");
    if (!equal) job.exit(1);
  }
  job.finish();
}
