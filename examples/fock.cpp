// Builds a Fock matrix as chemistry codes do. Ranks take tasks from a shared counter; each task
// gets a tile of the density matrix, computes, and accumulates into a tile of the Fock matrix,
// whose owners are busy with tasks of their own. Rank 0 checks the result against a serial build.
//
//   farside run -n 4 -- fock [FUNCTIONS [TILE]]

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <farside/farside.hpp>
#include <vector>

#include "arguments.hpp"

namespace {

using farside::Patch;

/// A model of the repulsion integral (ij|kl) for basis functions that stand in a row.
double integral(long i, long j, long k, long l) {
  const auto falloff = [](long apart) {
    return 1 / (1 + 0.1 * static_cast<double>(apart * apart));
  };
  return falloff(i - j) * falloff(k - l) * std::sqrt(falloff(i + j - k - l));
}

/// What element (k, l) of the density adds to element (i, j): Coulomb less exchange.
double weight(long i, long j, long k, long l) {
  return 2 * integral(i, j, k, l) - integral(i, k, j, l);
}

double density_at(long k, long l) { return std::cos(static_cast<double>(3 * k + l)); }

/// Calls `visit(row, column)` in the order in which a buffer holds the patch.
template <class Visit>
void for_each_element(const Patch& patch, Visit visit) {
  for (long row = patch.lower[0]; row < patch.upper[0]; ++row) {
    for (long column = patch.lower[1]; column < patch.upper[1]; ++column) visit(row, column);
  }
}

/// Does tasks until none is left. A task is a pair of tiles, one of each matrix.
void build(const farside::Array<double>& fock, const farside::Array<double>& density,
           const farside::TaskCounter& tasks, long side) {
  const long size = fock.shape()[0];
  const long across = (size + side - 1) / side;
  const long tiles = across * across;
  const auto tile = [&](long index) {
    const long row = index / across * side;
    const long column = index % across * side;
    return Patch{{row, column}, {std::min(row + side, size), std::min(column + side, size)}};
  };

  std::vector<double> fetched;
  std::vector<double> sums;
  for (long task = tasks.next(); task / tiles < tiles; task = tasks.next()) {
    const Patch from = tile(task % tiles);
    const Patch to = tile(task / tiles);
    fetched.resize(from.size());
    density.get(from, fetched);
    sums.clear();
    for_each_element(to, [&](long i, long j) {
      double sum = 0;
      const double* next = fetched.data();
      for_each_element(from, [&](long k, long l) { sum += weight(i, j, k, l) * *next++; });
      sums.push_back(sum);
    });
    fock.accumulate(to, sums);
  }
}

/// Sums arrive in any order, so they agree with the serial ones only up to rounding.
bool equals_serial_build(const farside::Array<double>& fock) {
  const Patch whole = fock.whole();
  std::vector<double> built(whole.size());
  fock.get(whole, built);
  bool equal = true;
  const double* next = built.data();
  for_each_element(whole, [&](long i, long j) {
    double sum = 0;
    for_each_element(whole, [&](long k, long l) { sum += weight(i, j, k, l) * density_at(k, l); });
    if (!(std::abs(*next++ - sum) < 1e-10)) equal = false;
  });
  return equal;
}

}  // namespace

int main(int argc, char** argv) {
  farside::Job job = farside::join();
  const auto [size, side] = read_numbers<2>(job, argc, argv, "fock [FUNCTIONS [TILE]]", {40, 6});

  const auto density = job.allocate_array<double>({size, size});
  const auto fock = job.allocate_array<double>({size, size});
  const farside::TaskCounter tasks = job.allocate_counter();

  const farside::LocalBlock<double> own = density.local();
  for_each_element(own.patch, [&](long k, long l) { own(k, l) = density_at(k, l); });
  job.barrier();
  build(fock, density, tasks, side);
  job.barrier();

  if (job.rank() == 0) {
    const bool equal = equals_serial_build(fock);
    std::printf("fock: %ld x %ld on %d rank%s %s the serial result\n", size, size, job.size(),
                job.size() == 1 ? "" : "s", equal ? "equals" : "DIFFERS from");
    if (!equal) job.exit(1);
  }
  job.finish();
}
