/* The method of `farside bench`, for C programs: rank 0 prints "NAME NANOSECONDS" for the median of
 * five batches of at least 20 ms. A benchmark runs if its name is among the arguments. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int rank;
static int target;
static char** wanted;

/* A barrier that also makes progress on the peer's one-sided operations. */
static void synchronize(void);

/* Collective: gives every rank the verdict that rank 0 gave. */
static int verdict_of_rank_0(int verdict);

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void start_measuring(int own_rank, int size, char** arguments) {
  rank = own_rank;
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
  const double start = now();
  batch(count);
  const double taken = now() - start;
  synchronize();
  return taken;
}

/* Several variants may have one name; the fastest counts. */
static void measure(const char* name, void (*batch)(long)) {
  if (!is_wanted(name)) return;
  long count = 1;
  seconds_of(batch, count);
  while (!verdict_of_rank_0(seconds_of(batch, count) >= 0.02)) count *= 2;
  double runs[5];
  for (int run = 0; run < 5; ++run) runs[run] = seconds_of(batch, count);
  qsort(runs, 5, sizeof runs[0], by_value);
  if (rank == 0) printf("%s %.3f\n", name, runs[2] / (double)count * 1e9);
}
