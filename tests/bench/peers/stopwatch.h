/* The method of `farside bench`, for the peers: rank 0 prints "NAME NANOSECONDS" for the median of
 * five batches of at least 20 ms. A benchmark runs if its name is among the arguments. */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank;
static int target;
static char** wanted;

/* A barrier that also makes progress on the peer's one-sided operations. */
static void synchronize(void);

static void start_stopwatch(char** arguments) {
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  target = size - 1;
  wanted = arguments + 1;
}

static int is_wanted(const char* name) {
  for (char** word = wanted; *word != NULL; ++word) {
    if (strcmp(*word, name) == 0) return 1;
  }
  return 0;
}

static int by_value(const void* left, const void* right) {
  return (*(const double*)left > *(const double*)right) -
         (*(const double*)left < *(const double*)right);
}

static double seconds_of(void (*batch)(long), long count) {
  synchronize();
  const double start = MPI_Wtime();
  batch(count);
  const double taken = MPI_Wtime() - start;
  synchronize();
  return taken;
}

/* Several variants may have one name; the fastest counts. */
static void measure(const char* name, void (*batch)(long)) {
  if (!is_wanted(name)) return;
  long count = 1;
  seconds_of(batch, count);
  for (;; count *= 2) {
    int enough = seconds_of(batch, count) >= 0.02;
    MPI_Bcast(&enough, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (enough) break;
  }
  double runs[5];
  for (int run = 0; run < 5; ++run) runs[run] = seconds_of(batch, count);
  qsort(runs, 5, sizeof runs[0], by_value);
  if (rank == 0) printf("%s %.3f\n", name, runs[2] / (double)count * 1e9);
}
