/* The programs of kernels.h in MPI. Each is checked once, and then timed. */

#include "../peers/stopwatch.h"
#include "kernels.h"

enum { kMostRanks = 8, kMostLag = 7 };

static int size;
static MPI_Request requests[2 * kMostRanks];
static MPI_Status statuses[2 * kMostRanks];

static void synchronize(void) { MPI_Barrier(MPI_COMM_WORLD); }

static void require(int right, const char* name) {
  if (right) return;
  fprintf(stderr, "%s has a wrong result\n", name);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static uint64_t table[kOwnWords];

/* A turn's messages. */
typedef struct {
  uint64_t out[kMostRanks][kLookAhead], in[kMostRanks][kLookAhead];
  MPI_Request requests[2 * kMostRanks];
} Exchange;

static void begin_turn(Exchange* exchange, long turn) {
  static uint64_t drawn[kLookAhead];
  int counts[kMostRanks];
  draw_updates(drawn, rank, turn);
  sort_updates(drawn, size, exchange->out[0], counts);
  for (int step = 1; step < size; ++step) {
    const int to = (rank + step) % size;
    MPI_Irecv(exchange->in[step], kLookAhead, MPI_UINT64_T, (rank + size - step) % size, 0,
              MPI_COMM_WORLD, &exchange->requests[step - 1]);
    MPI_Isend(exchange->out[to], counts[to], MPI_UINT64_T, to, 0, MPI_COMM_WORLD,
              &exchange->requests[size + step - 2]);
  }
  apply_updates(table, exchange->out[rank], counts[rank]);
}

static void end_turn(Exchange* exchange) {
  MPI_Waitall(2 * size - 2, exchange->requests, statuses);
  for (int step = 1; step < size; ++step) {
    int count = 0;
    MPI_Get_count(&statuses[step - 1], MPI_UINT64_T, &count);
    apply_updates(table, exchange->in[step], count);
  }
}

static void update_with(int lag, long turns) {
  static Exchange exchanges[kMostLag + 1];
  for (long turn = 0; turn < turns + lag; ++turn) {
    if (turn < turns) begin_turn(&exchanges[turn % (lag + 1)], turn);
    if (turn >= lag) end_turn(&exchanges[(turn - lag) % (lag + 1)]);
  }
}
static void update_in_step(long turns) { update_with(0, turns); }
static void update_ahead(long turns) { update_with(kMostLag, turns); }

static double plates[2][(kPlateSide + 2) * kPlateSide];
static long steps_done;

static void heat(long steps) {
  const int rows = kPlateSide / size;
  const int above = rank == 0 ? MPI_PROC_NULL : rank - 1;
  const int below = rank == size - 1 ? MPI_PROC_NULL : rank + 1;
  for (const long end = steps_done + steps; steps_done < end; ++steps_done) {
    double* before = plates[steps_done % 2];
    double* after = plates[(steps_done + 1) % 2];
    double* last = before + rows * kPlateSide;
    MPI_Irecv(before, kPlateSide, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(last + kPlateSide, kPlateSide, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(before + kPlateSide, kPlateSide, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(last, kPlateSide, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[3]);
    relax_rows(before, after, 2, rows);
    MPI_Waitall(4, requests, statuses);
    relax_rows(before, after, 1, 2);
    relax_rows(before, after, rows, rows + 1);
  }
}

static double matrix[kMatrixSide * kMatrixSide], transposed[kMatrixSide * kMatrixSide];
static double outgoing[kMatrixSide * kMatrixSide], incoming[kMatrixSide * kMatrixSide];
/* A square among a rank's rows. */
static MPI_Datatype square;

static void transpose_with(int datatype, long count) {
  const int side = kMatrixSide / size;
  const int cells = side * side;
  for (long turn = 0; turn < count; ++turn) {
    for (int step = 1; step < size; ++step) {
      const int to = (rank + step) % size;
      const int from = (rank + size - step) % size;
      MPI_Irecv(datatype ? transposed + from * side : incoming + from * cells, datatype ? 1 : cells,
                datatype ? square : MPI_DOUBLE, from, 0, MPI_COMM_WORLD, &requests[2 * step - 2]);
      transpose_square(outgoing + to * cells, side, matrix + to * side, side);
      MPI_Isend(outgoing + to * cells, cells, MPI_DOUBLE, to, 0, MPI_COMM_WORLD,
                &requests[2 * step - 1]);
    }
    transpose_square(transposed + rank * side, kMatrixSide, matrix + rank * side, side);
    MPI_Waitall(2 * size - 2, requests, statuses);
    for (int row = 0; row < kMatrixSide && !datatype; ++row) {
      if (row / side == rank) continue;
      memcpy(transposed + row % side * kMatrixSide + row / side * side, incoming + row * side,
             side * sizeof(double));
    }
  }
}
static void transpose_by_datatype(long count) { transpose_with(1, count); }
static void transpose_by_copying(long count) { transpose_with(0, count); }

static MPI_Win window;
static double* shared_rows[kMostRanks];

static void transpose_in_window(long count) {
  const int side = kMatrixSide / size;
  for (long turn = 0; turn < count; ++turn) {
    for (int step = 1; step <= size; ++step) {
      const int to = (rank + step) % size;
      transpose_square(shared_rows[to] + rank * side, kMatrixSide, matrix + to * side, side);
    }
    MPI_Win_fence(0, window);
  }
}

/* Does nothing where the ranks cannot share a window. */
static void measure_transpose_in_window(void) {
  MPI_Comm host;
  int neighbours = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &neighbours);
  MPI_Comm_set_errhandler(host, MPI_ERRORS_RETURN);
  if (neighbours != size || MPI_Win_allocate_shared(sizeof matrix / size, 1, MPI_INFO_NULL, host,
                                                    &shared_rows[rank], &window) != MPI_SUCCESS) {
    return;
  }
  for (int owner = 0; owner < size; ++owner) {
    MPI_Aint bytes = 0;
    int unit = 0;
    MPI_Win_shared_query(window, owner, &bytes, &unit, &shared_rows[owner]);
  }
  MPI_Win_fence(0, window);
  transpose_in_window(1);
  require(transpose_is_right(shared_rows[rank], rank, size), "transpose");
  measure("transpose", transpose_in_window);
}

static void measure_programs(void) {
  require(size <= kMostRanks, "a job of this size");
  for (int ahead = 0; ahead < 2; ++ahead) {
    update_with(ahead * kMostLag, 20);
    require(updates_are_right(table, rank, size, 20), "updates");
  }
  measure("updates", update_in_step);
  measure("updates", update_ahead);

  for (int at = 0; at < 2; ++at) fill_plate(plates[at], rank, size);
  heat(20);
  require(plate_is_right(plates[0], rank, size, 20), "heat");
  measure("heat", heat);

  MPI_Type_vector(kMatrixSide / size, kMatrixSide / size, kMatrixSide, MPI_DOUBLE, &square);
  MPI_Type_commit(&square);
  fill_matrix(matrix, rank, size);
  for (int datatype = 0; datatype < 2; ++datatype) {
    memset(transposed, 0, sizeof transposed);
    transpose_with(datatype, 1);
    require(transpose_is_right(transposed, rank, size), "transpose");
    measure("transpose", datatype ? transpose_by_datatype : transpose_by_copying);
  }
  MPI_Type_free(&square);
  measure_transpose_in_window();
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  start_stopwatch(argv);
  for (int turn = 0; turn < 10; ++turn) synchronize();
  if (is_wanted("start_end")) return MPI_Finalize();
  measure_programs();
  /* After these, MPICH over TCP often hangs in MPI_Finalize. */
  fflush(stdout);
  synchronize();
  return MPI_Abort(MPI_COMM_WORLD, 0);
}
