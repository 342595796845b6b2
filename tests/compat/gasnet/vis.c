/* Random vector, indexed and strided transfers, each checked against a byte-by-byte model. */

#include <gasnet_vis.h>

#include "suite.h"

enum { kArea = 1 << 16, kMaxEntries = 24, kMaxLevels = 11, kRounds = 90 };

static unsigned char here[kArea], there[kArea], seen[kArea];
static uint32_t random_state;

static size_t below(size_t limit) {
  random_state = random_state * 1664525 + 1013904223;
  return (random_state >> 8) % limit;
}

/* A transfer, as the offsets in each area of the bytes that it moves. */
static size_t near_offsets[kArea], far_offsets[kArea], moved;

/* Runs the form that `round` picks. */
#define IN_SOME_FORM(name, implicit, ...)                                         \
  do {                                                                            \
    if (round % 3 == 0) gasnet_##name##_bulk(__VA_ARGS__);                        \
    if (round % 3 == 1) gasnet_wait_syncnb(gasnet_##name##_nb_bulk(__VA_ARGS__)); \
    if (round % 3 == 2) gasnet_##name##_nbi_bulk(__VA_ARGS__);                    \
    gasnet_wait_syncnbi_##implicit();                                             \
  } while (0)

static void prepare(gasnet_node_t node, int round) {
  fill_pattern(here, kArea, round);
  fill_pattern(there, kArea, round + 1);
  gasnet_put(node, at(node, 0), there, kArea);
}

static void check_put(gasnet_node_t node) {
  for (size_t each = 0; each < moved; ++each) there[far_offsets[each]] = here[near_offsets[each]];
  gasnet_get(seen, node, at(node, 0), kArea);
  CHECK(memcmp(seen, there, kArea) == 0);
  memset(seen, 0, kArea);
  memset(here, 0, kArea);
}

static void check_get(void) {
  for (size_t each = 0; each < moved; ++each) seen[near_offsets[each]] = there[far_offsets[each]];
  CHECK(memcmp(seen, here, kArea) == 0);
}

/* Cuts `moved` bytes into entries of `length`, or of any if that is 0, in descending order. */
static size_t make_list(gasnet_memvec_t* list, void** addresses, char* base, size_t length,
                        size_t* offsets) {
  size_t count = 0;
  for (size_t left = moved, end = kArea; left != 0; ++count) {
    size_t bytes = length != 0 ? length : count == kMaxEntries - 1 ? left : below(left + 1);
    if (length == 0 && count == 1) bytes = 0;
    end -= bytes + below(9);
    addresses[count] = bytes == 0 ? NULL : base + end;
    list[count] = (gasnet_memvec_t){addresses[count], bytes};
    for (size_t each = 0; each < bytes; ++each) *offsets++ = end + each;
    left -= bytes;
  }
  return count;
}

static void test_lists(gasnet_node_t node, int round) {
  gasnet_memvec_t near[kMaxEntries], far[kMaxEntries];
  void *nears[kMaxEntries], *fars[kMaxEntries];
  const size_t unit = 1 + below(1500), near_len = round % 2 * 2 * unit,
               far_len = round % 2 * 3 * unit;
  moved = 6 * unit * below(5);
  const size_t near_count = make_list(near, nears, (char*)here, near_len, near_offsets);
  const size_t far_count = make_list(far, fars, at(node, 0), far_len, far_offsets);
  prepare(node, round);
  if (round % 2 == 0) IN_SOME_FORM(putv, puts, node, far_count, far, near_count, near);
  if (round % 2 == 1)
    IN_SOME_FORM(puti, puts, node, far_count, fars, far_len, near_count, nears, near_len);
  check_put(node);
  if (round % 2 == 0) IN_SOME_FORM(getv, gets, near_count, near, node, far_count, far);
  if (round % 2 == 1)
    IN_SOME_FORM(geti, gets, near_count, nears, near_len, node, far_count, fars, far_len);
  check_get();
}

static void test_strided(gasnet_node_t node, int round) {
  size_t counts[kMaxLevels + 1], near[kMaxLevels], far[kMaxLevels];
  const size_t levels = (size_t)round % (kMaxLevels + 1);
  size_t near_reach = moved = counts[0] = 1 + below(levels > 5 ? 3 : 20), far_reach = moved;
  for (size_t level = 0; level < levels; ++level) {
    moved *= counts[level + 1] = levels > 5 ? 2 : below(12) == 0 ? 0 : 1 + below(4);
    near[level] = near_reach + below(3);
    far[level] = far_reach + below(3);
    near_reach = near[level] * counts[level + 1];
    far_reach = far[level] * counts[level + 1];
  }
  for (size_t each = 0; each < moved; ++each) {
    size_t rest = each / counts[0];
    near_offsets[each] = far_offsets[each] = each % counts[0];
    for (size_t level = 0; level < levels; rest /= counts[++level]) {
      near_offsets[each] += rest % counts[level + 1] * near[level];
      far_offsets[each] += rest % counts[level + 1] * far[level];
    }
  }
  prepare(node, round);
  IN_SOME_FORM(puts, puts, node, at(node, 0), far, here, near, counts, levels);
  check_put(node);
  IN_SOME_FORM(gets, gets, here, near, node, at(node, 0), far, counts, levels);
  check_get();
}

void test_vis(void) {
  random_state = me;
  for (int own = 0; own < 2; ++own) {
    barrier();
    for (int round = 0; round < (own ? kRounds / 5 : kRounds); ++round) {
      test_lists(own ? me : next, round);
      test_strided(own ? me : next, round + round / 12);
    }
  }
  barrier();

  const gex_Memvec_t widest = {(void*)UINTPTR_MAX, SIZE_MAX};
  char text[gasnett_format_memveclist_bufsz(1)];
  gasnett_format_memveclist(text, 1, &widest);
  CHECK(strcmp(text, "0xffffffffffffffff+18446744073709551615 ") == 0);
}
