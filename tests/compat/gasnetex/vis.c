/* Vector, indexed and strided transfers, and telling their target. */

#include <gasnet_vis.h>

#include "suite.h"

enum { kTold = 210, kArea = 1 << 16, kMaxLevels = 4 };

static char local[kArea], expected[kArea];
static int told;

/* The payload is the address of the bytes that have been put. */
static void tell(gex_Token_t token, void* payload, size_t bytes) {
  const char* put = NULL;
  CHECK(token != NULL && bytes == sizeof put);
  memcpy(&put, payload, bytes);
  CHECK(has_pattern(put, kArea, 3));
  ++told;
}

void register_vis_handlers(gex_EP_t ep) {
  gex_AM_Entry_t entry = {kTold, tell, GEX_FLAG_AM_MEDIUM | GEX_FLAG_AM_REPLY, 0, NULL, NULL};
  CHECK(gex_EP_RegisterHandlers(ep, &entry, 1) == GASNET_OK);
}

/* Runs a transfer in one of its three forms, to its end. */
#define RUN(form, name, ...)                                               \
  do {                                                                     \
    if ((form) == 0) CHECK(gex_VIS_##name##Blocking(__VA_ARGS__, 0) == 0); \
    if ((form) == 1) gex_Event_Wait(gex_VIS_##name##NB(__VA_ARGS__, 0));   \
    if ((form) == 2) CHECK(gex_VIS_##name##NBI(__VA_ARGS__, 0) == 0);      \
    gex_NBI_Wait(GEX_EC_PUT | GEX_EC_GET, 0);                              \
  } while (0)

static void clear_next(Ring ring) {
  memset(expected, 0, kArea);
  gex_RMA_PutBlocking(ring.tm, ring.next, ring.at_next, expected, kArea, 0);
}

static void expect(size_t offset, const char* text) {
  while (*text != '\0') expected[offset++] = *text++;
}

static int next_is_as_expected(Ring ring) {
  static char seen[kArea];
  gex_RMA_GetBlocking(ring.tm, seen, ring.next, ring.at_next, kArea, 0);
  return memcmp(seen, expected, kArea) == 0;
}

static void test_lists(Ring ring, int form) {
  char text[] = "abcdefghijkl", back[13] = {0};
  const gex_Memvec_t far[] = {{ring.at_next + 90, 5}, {NULL, 0}, {ring.at_next + 3, 7}};
  const gex_Memvec_t near[] = {{text + 8, 4}, {text, 8}}, whole = {back, 12};
  clear_next(ring);
  RUN(form, VectorPut, ring.tm, ring.next, 3, far, 2, near);
  expect(90, "ijkla");
  expect(3, "bcdefgh");
  RUN(form, VectorGet, ring.tm, 1, &whole, ring.next, 3, far);
  CHECK(next_is_as_expected(ring) && strcmp(back, "ijklabcdefgh") == 0);

  void* const fours[] = {ring.at_next + 300, ring.at_next + 200, ring.at_next + 250};
  void* const sixes[] = {text + 6, text};
  void* const halves[] = {back, back + 6};
  RUN(form, IndexedPut, ring.tm, ring.next, 3, fours, 4, 2, sixes, 6);
  expect(300, "ghij");
  expect(200, "klab");
  expect(250, "cdef");
  RUN(form, IndexedGet, ring.tm, 2, halves, 6, ring.next, 3, fours, 4);
  CHECK(next_is_as_expected(ring) && strcmp(back, "ghijklabcdef") == 0);
}

static size_t below(size_t limit) {
  static uint32_t state = 1;
  state = state * 1664525 + 1013904223;
  return (state >> 16) % limit;
}

/* Strides that do not overlap, in any order and direction. Returns the first element's offset. */
static ptrdiff_t draw_strides(ptrdiff_t* strides, size_t element, const size_t* counts,
                              size_t levels) {
  ptrdiff_t first = 0, extent = (ptrdiff_t)element;
  for (size_t step = 0, start = below(kMaxLevels); step < levels; ++step) {
    const size_t level = (start + step) % levels;
    const ptrdiff_t stride = extent + (ptrdiff_t)(below(2) * below(4));
    const int backwards = below(4) == 0;
    strides[level] = backwards ? -stride : stride;
    if (backwards) first += stride * (ptrdiff_t)counts[level];
    extent = stride * (ptrdiff_t)(counts[level] > 1 ? counts[level] : 1);
  }
  return first;
}

static void copy_strided(char* to, const ptrdiff_t* to_strides, const char* from,
                         const ptrdiff_t* from_strides, size_t element, const size_t* counts,
                         size_t levels) {
  if (levels == 0) memcpy(to, from, element);
  for (ptrdiff_t at = 0; levels != 0 && at < (ptrdiff_t)*counts; ++at) {
    copy_strided(to + at * *to_strides, to_strides + 1, from + at * *from_strides, from_strides + 1,
                 element, counts + 1, levels - 1);
  }
}

static void test_strided(Ring ring, int form) {
  static char back[kArea];
  const size_t levels = below(kMaxLevels + 1), element = below(2) ? 8 : below(18);
  size_t counts[kMaxLevels];
  for (size_t level = 0; level < levels; ++level) counts[level] = below(30) == 0 ? 0 : 1 + below(5);
  ptrdiff_t far[kMaxLevels], near[kMaxLevels];
  const ptrdiff_t far_first = draw_strides(far, element, counts, levels);
  const ptrdiff_t near_first = draw_strides(near, element, counts, levels);

  clear_next(ring);
  RUN(form, StridedPut, ring.tm, ring.next, ring.at_next + far_first, far, local + near_first, near,
      element, counts, levels);
  copy_strided(expected + far_first, far, local + near_first, near, element, counts, levels);
  CHECK(next_is_as_expected(ring));

  memset(back, 0, kArea);
  RUN(form, StridedGet, ring.tm, back + near_first, near, ring.next, ring.at_next + far_first, far,
      element, counts, levels);
  memset(expected, 0, kArea);
  copy_strided(expected + near_first, near, local + near_first, near, element, counts, levels);
  CHECK(memcmp(back, expected, kArea) == 0);
}

static void test_completion(Ring ring) {
  const ptrdiff_t stride = 256;
  const size_t rows = kArea / 256;
  clear_next(ring);
  told = 0;
  barrier(ring.tm);
  gex_VIS_SetPeerCompletionHandler(kTold, &ring.at_next, sizeof ring.at_next, 0);
  gex_Event_t put = gex_VIS_StridedPutNB(ring.tm, ring.next, ring.at_next, &stride, local, &stride,
                                         256, &rows, 1, GEX_FLAG_ENABLE_LEAF_LC);
  gex_Event_Wait(gex_Event_QueryLeaf(put, GEX_EC_LC));
  memset(local, 0, kArea);
  gex_Event_Wait(put);
  GASNET_BLOCKUNTIL(told == 1);
  barrier(ring.tm);
  /* The handler was for that put alone. */
  test_lists(ring, 0);
  barrier(ring.tm);
  CHECK(told == 1);
}

void test_vis(Ring ring) {
  fill_pattern(local, kArea, 3);
  barrier(ring.tm);
  for (int form = 0; form < 3; ++form) test_lists(ring, form);
  for (int round = 0; round < 90; ++round) test_strided(ring, round % 3);
  test_completion(ring);
}
