/* A Global Arrays workload that does little but communicate: every rank takes tasks from a counter,
 * and for each gets two blocks of one matrix and accumulates their sum into another. */

#include <ga.h>
#include <macdecls.h>

#include "../peers/stopwatch.h"

enum { kSide = 1024, kMaxBlock = 32 };

static int source, result, counter, side;
static double elements_done;

static void synchronize(void) { GA_Sync(); }

static void corners_of(long block, int low[2], int high[2]) {
  const int blocks = kSide / side;
  low[0] = (int)(block / blocks % blocks) * side;
  low[1] = (int)(block % blocks) * side;
  high[0] = low[0] + side - 1;
  high[1] = low[1] + side - 1;
}

static void run_tasks(long count) {
  static double first[kMaxBlock * kMaxBlock], second[kMaxBlock * kMaxBlock];
  int zero = 0, row = side, low[2], high[2];
  double one = 1;
  GA_Zero(counter);
  for (long task; (task = NGA_Read_inc(counter, &zero, 1)) < count;) {
    corners_of(task * 7, low, high);
    NGA_Get(source, low, high, first, &row);
    corners_of(task * 101, low, high);
    NGA_Get(source, low, high, second, &row);
    for (int at = 0; at < row * row; ++at) first[at] += second[at];
    corners_of(task * 331, low, high);
    NGA_Acc(result, low, high, first, &row, &one);
  }
  GA_Sync();
  elements_done += (double)count * side * side;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  GA_Initialize();
  MA_init(C_DBL, 100000, 100000);
  start_stopwatch(argv);
  int shape[2] = {kSide, kSide}, single = 1;
  double one = 1;
  source = NGA_Create(C_DBL, 2, shape, "source", NULL);
  result = GA_Duplicate(source, "result");
  counter = NGA_Create(C_LONG, 1, &single, "counter", NULL);
  GA_Fill(source, &one);
  GA_Zero(result);

  side = 16;
  measure("ga_tasks_16", run_tasks);
  side = kMaxBlock;
  measure("ga_tasks_32", run_tasks);

  if (GA_Ddot(source, result) != 2 * elements_done) GA_Error("wrong sum", 1);
  GA_Terminate();
  MPI_Finalize();
  return 0;
}
