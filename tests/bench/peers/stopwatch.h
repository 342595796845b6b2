/* measure.h for a program that has MPI. */
#pragma once

#include <mpi.h>

#include "measure.h"

static int verdict_of_rank_0(int verdict) {
  MPI_Bcast(&verdict, 1, MPI_INT, 0, MPI_COMM_WORLD);
  return verdict;
}

static void start_stopwatch(char** arguments) {
  int own_rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  start_measuring(own_rank, size, arguments);
}
