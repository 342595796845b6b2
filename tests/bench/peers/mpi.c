/* The work of `farside bench` in plain MPI. */

#include "stopwatch.h"

enum { kWindow = 64, kMebibyte = 1 << 20, kLargeBytes = 4 << 20 };

static MPI_Win window;
static char* large;

static void synchronize(void) { MPI_Barrier(MPI_COMM_WORLD); }

static void send_word(long* value, int to) { MPI_Send(value, 1, MPI_LONG, to, 0, MPI_COMM_WORLD); }

static void receive_word(long* value, int from) {
  MPI_Recv(value, 1, MPI_LONG, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void request_reply(long count) {
  for (long turn = 0, value = 0; turn < count; ++turn) {
    if (rank == 0) {
      send_word(&value, target);
      receive_word(&value, target);
    } else if (rank == target) {
      receive_word(&value, 0);
      send_word(&value, 0);
    }
  }
}

static void flood_blocking(long count) {
  for (long turn = 1, value = 0; turn < count; ++turn) {
    if (rank == 0) send_word(&value, target);
    if (rank == target) receive_word(&value, 0);
  }
  request_reply(1);
}

static void flood_windowed(long count) {
  static long values[kWindow];
  static MPI_Request requests[kWindow];
  static MPI_Status statuses[kWindow];
  if (rank != 0 && rank != target) return;
  for (long done = 0; done < count; done += kWindow) {
    const int now = (int)(count - done < kWindow ? count - done : kWindow);
    for (int at = 0; at < now; ++at) {
      if (rank == 0) {
        MPI_Isend(&values[at], 1, MPI_LONG, target, 0, MPI_COMM_WORLD, &requests[at]);
      } else {
        MPI_Irecv(&values[at], 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, &requests[at]);
      }
    }
    MPI_Waitall(now, requests, statuses);
  }
  request_reply(1);
}

static void barrier(long count) {
  for (long turn = 0; turn < count; ++turn) MPI_Barrier(MPI_COMM_WORLD);
}

static void all_reduce_of(long count, int doubles) {
  static double from[kMebibyte / sizeof(double)];
  static double to[kMebibyte / sizeof(double)];
  if (from[0] == 0) {
    for (size_t at = 0; at < kMebibyte / sizeof(double); ++at) from[at] = 1;
  }
  for (long turn = 0; turn < count; ++turn) {
    MPI_Allreduce(from, to, doubles, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
}

static void all_reduce(long count) { all_reduce_of(count, 1); }
static void all_reduce_large(long count) { all_reduce_of(count, kMebibyte / sizeof(double)); }

static void broadcast_large(long count) {
  static char data[kMebibyte];
  if (data[0] == 0) memset(data, 'x', sizeof data);
  for (long turn = 0; turn < count; ++turn) {
    MPI_Bcast(data, kMebibyte, MPI_BYTE, 0, MPI_COMM_WORLD);
  }
  synchronize();
}

static void put_flush(long count) {
  for (long turn = 0; turn < count && rank == 0; ++turn) {
    MPI_Put(&turn, 1, MPI_LONG, target, 0, 1, MPI_LONG, window);
    MPI_Win_flush(target, window);
  }
}

static void put_large(long count) {
  for (long turn = 0; turn < count && rank == 0; ++turn) {
    MPI_Put(large, kLargeBytes, MPI_BYTE, target, 0, kLargeBytes, MPI_BYTE, window);
    MPI_Win_flush(target, window);
  }
}

/* The word that comes back stands for the flush. */
static void send_large(long count) {
  for (long turn = 0, value = 0; turn < count; ++turn) {
    if (rank == 0) {
      MPI_Send(large, kLargeBytes, MPI_BYTE, target, 0, MPI_COMM_WORLD);
      receive_word(&value, target);
    } else if (rank == target) {
      MPI_Recv(large, kLargeBytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      send_word(&value, 0);
    }
  }
}

static void fetch_add(long count) {
  const long one = 1;
  for (long turn = 0, earlier = 0; turn < count && rank == 0; ++turn) {
    MPI_Fetch_and_op(&one, &earlier, MPI_LONG, target, 0, MPI_SUM, window);
    MPI_Win_flush_local(target, window);
  }
}

static void compute_for(double seconds) {
  for (const double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {
  }
}

static void fetch_add_busy(void) {
  if (!is_wanted("fetch_add_busy")) return;
  seconds_of(fetch_add, 1);
  compute_for(rank == target ? 1.0 : 50e-6);
  const double start = MPI_Wtime();
  fetch_add(1);
  if (rank == 0) printf("fetch_add_busy %.3f\n", (MPI_Wtime() - start) * 1e9);
  synchronize();
}

static void measure_one_sided(void) {
  MPI_Info hints;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "accumulate_ops", "same_op");
  MPI_Info_set(hints, "acc_single_intrinsic", "true");
  char* base = NULL;
  MPI_Win_allocate(kLargeBytes, 1, hints, MPI_COMM_WORLD, (void*)&base, &window);
  MPI_Info_free(&hints);
  large = malloc(kLargeBytes);
  memset(large, 1, kLargeBytes);
  memset(base, 1, kLargeBytes);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
  measure("put_flush", put_flush);
  measure("put_4m", put_large);
  measure("put_4m", send_large);
  measure("fetch_add", fetch_add);
  fetch_add_busy();
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  free(large);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  start_stopwatch(argv);
  measure("request_reply", request_reply);
  measure("flood", flood_blocking);
  measure("flood", flood_windowed);
  measure("barrier", barrier);
  measure("tagged", request_reply);
  measure("all_reduce", all_reduce);
  measure("all_reduce_1m", all_reduce_large);
  measure("broadcast_1m", broadcast_large);
  if (is_wanted("put_flush") || is_wanted("put_4m") || is_wanted("fetch_add") ||
      is_wanted("fetch_add_busy")) {
    measure_one_sided();
  }
  if (!is_wanted("fetch_add_busy")) return MPI_Finalize();
  /* With its progress thread, MPICH over TCP often hangs in MPI_Finalize. */
  fflush(stdout);
  synchronize();
  return MPI_Abort(MPI_COMM_WORLD, 0);
}
