#include "suite.h"

/* Process r gives 1, -2, 3, -4 and so on, and whether it is process 0. */
static void test_reductions(void) {
  const int value = me % 2 ? -me - 1 : me + 1;
  const int even = processes / 2 * 2, odd = (processes + 1) / 2 * 2 - 1;
  int product = 1;
  for (int rank = 0; rank < processes; ++rank) product *= rank % 2 ? -rank - 1 : rank + 1;
  const struct {
    char op[8];
    int first, second;
  } cases[] = {{"+", processes % 2 ? (processes + 1) / 2 : -processes / 2, 1},
               {"*", product, processes == 1},
               {"max", odd, 1},
               {"min  ", even > 0 ? -even : 1, processes == 1},
               {"absmax", processes, 1},
               {"absmin", 1, processes == 1},
               {"&&", 1, processes == 1},
               {"lor", 1, 1}};
  for (int each = 0; each < COUNT(cases); ++each) {
    char op[8];
    strcpy(op, cases[each].op);
#define REDUCE(call, Type)                                                \
  do {                                                                    \
    Type pair[2] = {(Type)value, me == 0};                                \
    call(pair, 2, op);                                                    \
    CHECK(pair[0] == cases[each].first && pair[1] == cases[each].second); \
  } while (0)
    REDUCE(armci_msg_igop, int);
    REDUCE(armci_msg_lgop, long);
    REDUCE(armci_msg_llgop, long long);
    REDUCE(armci_msg_fgop, float);
    REDUCE(armci_msg_dgop, double);
  }

  int bits[2] = {1 << me, ~(1 << me)}, alone = me, all = 1;
  armci_msg_igop(bits, 1, "or");
  armci_msg_igop(bits + 1, 1, "band");
  CHECK(bits[0] == (1 << processes) - 1 && bits[1] == ~bits[0]);
  armci_msg_gop_scope(SCOPE_NODE, &alone, 1, "+", ARMCI_INT);
  armci_msg_clus_igop(&alone, 1, "+");
  armci_msg_gop_scope(SCOPE_MASTERS, &all, 1, "+", ARMCI_INT);
  CHECK(alone == me && all == processes);
  armci_msg_reduce(&all, 1, "+", ARMCI_INT);
  CHECK(all == processes * processes);
}

static void test_selection(void) {
  struct {
    double value;
    int owner;
  } record = {-me, me};
  armci_msg_sel(&record, sizeof record, "min", ARMCI_DOUBLE, 1);
  CHECK(record.owner == processes - 1 && record.value == 1 - processes);

  /* The best value does not take part, and the rest tie. */
  int pair[2] = {me == 0 ? 9 : 5, me};
  armci_msg_sel_scope(SCOPE_ALL, pair, sizeof pair, "max", ARMCI_INT, me != 0);
  CHECK(pair[1] == (processes > 1));
}

static void test_broadcasts(void) {
  static char data[100000];
  fill_pattern(data, sizeof data, me);
  armci_msg_bcast_scope(SCOPE_NODE, data, sizeof data, 0);
  CHECK(has_pattern(data, sizeof data, me));
  armci_msg_brdcst(data, sizeof data, processes - 1);
  CHECK(has_pattern(data, sizeof data, processes - 1));

  void* addresses[kMaxProcesses] = {NULL};
  addresses[me] = at(me, 0);
  armci_exchange_address(addresses, processes);
  for (int rank = 0; rank < processes; ++rank) CHECK(addresses[rank] == at(rank, 0));
}

/* Counts the processes up the tree. */
static void test_tree(void) {
  int root = -1, up = -1, left = 0, right = 0, total = 1, part[2] = {0, 0}, length = 0;
  armci_msg_bintree(SCOPE_ALL, &root, &up, &left, &right);
  if (left >= 0) armci_msg_rcv(7, part, sizeof part, &length, left);
  total += part[0];
  if (right >= 0) {
    CHECK(armci_msg_rcvany(7, part, sizeof part, NULL) == right);
    total += part[0];
  }
  if (me != root) armci_msg_snd(7, &total, sizeof total, up);
  CHECK(left < 0 || length == sizeof(int));
  CHECK(me != root || total == processes);
  armci_msg_barrier();
}

void test_messages(void) {
  test_reductions();
  test_selection();
  test_broadcasts();
  test_tree();
}
