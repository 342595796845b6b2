/* What Global Arrays programs do, with answers that can be worked out. */

#include <ga.h>
#include <macdecls.h>
#include <mpi.h>

#include <string.h>
#include <unistd.h>

#include "../check.h"

enum { kSide = 48, kBlock = 8, kBlocks = kSide / kBlock };

static int me, processes;
static int origin[2] = {0, 0}, corner[2] = {kSide - 1, kSide - 1}, row = kSide;
static double whole[kSide][kSide];

static int make_square(int type) {
  int shape[2] = {kSide, kSide};
  const int array = NGA_Create(type, 2, shape, "square", NULL);
  GA_Zero(array);
  return array;
}

static double element(int i, int j) { return (i * 7 + j * 3) % 11 - 5; }

static int make_filled(void) {
  const int array = make_square(C_DBL);
  for (int i = 0; i < kSide * kSide; ++i)
    whole[i / kSide][i % kSide] = element(i / kSide, i % kSide);
  if (me == processes - 1) NGA_Put(array, origin, corner, whole, &row);
  GA_Sync();
  return array;
}

static void check_is_square_of_filled(int array) {
  ga_nbhdl_t handle;
  NGA_NbGet(array, origin, corner, whole, &row, &handle);
  NGA_NbWait(&handle);
  for (int i = 0; i < kSide * kSide; ++i) {
    double sum = 0;
    for (int k = 0; k < kSide; ++k) sum += element(i / kSide, k) * element(k, i % kSide);
    CHECK(whole[i / kSide][i % kSide] == sum);
  }
}

static void test_products(void) {
  const int factor = make_filled(), product = make_square(C_DBL);
  GA_Dgemm('n', 'n', kSide, kSide, kSide, 1, factor, factor, 0, product);
  check_is_square_of_filled(product);

  /* The same by hand: a task counter, gets and accumulates. */
  int one_element = 1, first = 0, block = kBlock;
  const int counter = NGA_Create(C_LONG, 1, &one_element, "counter", NULL);
  GA_Zero(counter);
  GA_Zero(product);
  for (int task; (task = (int)NGA_Read_inc(counter, &first, 1)) < kBlocks * kBlocks * kBlocks;) {
    const int i = task % kBlocks * kBlock, j = task / kBlocks % kBlocks * kBlock,
              k = task / kBlocks / kBlocks * kBlock;
    double left[kBlock][kBlock], right[kBlock][kBlock], part[kBlock][kBlock] = {{0}}, one = 1;
#define PATCH(a, b) (int[]){a, b}, (int[]){(a) + kBlock - 1, (b) + kBlock - 1}
    NGA_Get(factor, PATCH(i, k), left, &block);
    NGA_Get(factor, PATCH(k, j), right, &block);
    for (int n = 0; n < kBlock * kBlock; ++n) {
      for (int m = 0; m < kBlock; ++m)
        part[n / kBlock][n % kBlock] += left[n / kBlock][m] * right[m][n % kBlock];
    }
    NGA_Acc(product, PATCH(i, j), part, &block, &one);
  }
  GA_Sync();
  check_is_square_of_filled(product);

  double largest = 0;
  int where[2] = {0, 0};
  NGA_Select_elem(factor, "max", &largest, where);
  CHECK(largest == 5 && element(where[0], where[1]) == 5);
  GA_Destroy(counter);
  GA_Destroy(product);
  GA_Destroy(factor);
}

static void test_complex_accumulate(void) {
  static DoubleComplex values[kSide * kSide];
  DoubleComplex scale = {0, 1};
  const int array = make_square(C_DCPL);
  for (int i = 0; i < COUNT(values); ++i) values[i] = (DoubleComplex){i, 1};
  NGA_Acc(array, origin, corner, values, &row, &scale);
  GA_Sync();
  NGA_Get(array, origin, corner, values, &row);
  for (int i = 0; i < COUNT(values); ++i)
    CHECK(values[i].real == -processes && values[i].imag == i * processes);
  GA_Destroy(array);
}

static void test_scatter_and_mutexes(void) {
  const int array = make_square(C_INT);
  int places[kSide][2], *subscripts[kSide], values[kSide], two = 2;
  for (int i = 0; i < kSide; ++i) {
    places[i][0] = i;
    places[i][1] = (5 * i + 1) % kSide;
    subscripts[i] = places[i];
    values[i] = i;
  }
  NGA_Scatter_acc(array, values, subscripts, kSide, &two);
  GA_Sync();
  NGA_Gather(array, values, subscripts, kSide);
  for (int i = 0; i < kSide; ++i) CHECK(values[i] == 2 * i * processes);

  int count = 0;
  CHECK(GA_Create_mutexes(1));
  for (int round = 0; round < 20; ++round) {
    GA_Lock(0);
    NGA_Get(array, origin, origin, &count, &row);
    ++count;
    NGA_Put(array, origin, origin, &count, &row);
    GA_Unlock(0);
  }
  GA_Sync();
  NGA_Get(array, origin, origin, &count, &row);
  CHECK(count == 20 * processes && GA_Destroy_mutexes());
  GA_Destroy(array);
}

static void test_ghosts(void) {
  int shape[2] = {kSide, kSide}, width[2] = {1, 1}, low[2], high[2], extent[2], lead = 0;
  const int filled = make_filled(),
            array = NGA_Create_ghosts(C_DBL, 2, shape, width, "ghosts", NULL);
  GA_Copy(filled, array);
  GA_Update_ghosts(array);
  double* own = NULL;
  NGA_Distribution(array, me, low, high);
  NGA_Access_ghosts(array, extent, &own, &lead);
  for (int i = 0; i < extent[0] * extent[1]; ++i) {
    const int y = i / extent[1], x = i % extent[1];
    CHECK(own[y * lead + x] ==
          element((low[0] + y - 1 + kSide) % kSide, (low[1] + x - 1 + kSide) % kSide));
  }
  GA_Destroy(array);
  GA_Destroy(filled);
}

static void test_groups(void) {
  int members[8], count = 0;
  for (int rank = me % 2; rank < processes; rank += 2) members[count++] = rank;
  const int group = GA_Pgroup_create(members, count);
  GA_Pgroup_set_default(group);
  const int array = make_square(C_DBL);
  double value = me % 2 + 2;
  GA_Fill(array, &value);
  CHECK(GA_Nnodes() == count && GA_Ddot(array, array) == value * value * kSide * kSide);
  GA_Destroy(array);
  GA_Pgroup_set_default(GA_Pgroup_get_world());
  GA_Pgroup_destroy(group);
}

/* For `farside why`: all but process 0 wait in that call, until the file exists. */
__attribute__((noinline)) static void hold_up(const char* call, const char* file) {
  double number = 1;
  int length = 4;
  printf("ready\n");
  fflush(stdout);
  while (GA_Nodeid() == 0 && access(file, F_OK) != 0) nap_ms(5);
  if (strcmp(call, "GA_Sync") == 0) GA_Sync();
  if (strcmp(call, "GA_Dgop") == 0) GA_Dgop(&number, 1, "+");
  if (strcmp(call, "GA_Brdcst") == 0) GA_Brdcst(&number, sizeof number, 0);
  if (strcmp(call, "NGA_Create") == 0) GA_Destroy(NGA_Create(C_DBL, 1, &length, "late", NULL));
  printf("through\n");
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  GA_Initialize();
  CHECK(MA_init(C_DBL, 1000000, 1000000));
  me = GA_Nodeid();
  processes = GA_Nnodes();
  test_products();
  test_complex_accumulate();
  test_scatter_and_mutexes();
  test_ghosts();
  test_groups();
  if (argc > 2) hold_up(argv[1], argv[2]);
  GA_Terminate();
  MPI_Finalize();
  printf("%d passed\n", me);
  return 0;
}
