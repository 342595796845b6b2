/* gasnet_coll.h. Under GASNET_PAR node n has 1 + (n + 1) % 3 images, so their counts differ. */

#include <gasnet_coll.h>

#include "suite.h"

enum { kMaxImages = 32, kLength = 3, kBlock = kLength * sizeof(long), kMaxLocal = 3 };
enum { kPlain = GASNET_COLL_IN_MYSYNC | GASNET_COLL_OUT_MYSYNC | GASNET_COLL_LOCAL };

typedef long Blocks[kMaxImages][kLength];
static Blocks sources[kMaxLocal], results[kMaxLocal];
static gasnet_image_t counts[kMaxImages], first_image, images;

/* It does not commute: each operand's lowest decimal digits follow the other's. */
static void append_digits(void* out, size_t count, const void* left, size_t left_count,
                          const void* right, size_t size, int flags, int base) {
  CHECK(count == left_count && size == sizeof(long) && flags == GASNET_COLL_NONCOMM);
  for (size_t each = 0; each < count; ++each) {
    long shifted = ((const long*)left)[each];
    for (long rest = ((const long*)right)[each]; rest != 0; rest /= base) shifted *= base;
    ((long*)out)[each] = shifted + ((const long*)right)[each];
  }
}

/* What `image` has in block `block` of its source. */
static long value(gasnet_image_t image, gasnet_image_t block, int element) {
  return 10000L * image + 100L * block + element + 1;
}

static void check_block(const long* block, gasnet_image_t image, gasnet_image_t index) {
  for (int element = 0; element < kLength; ++element)
    CHECK(block[element] == value(image, index, element));
}

/* Bit 0 of `form` picks the non-blocking call, and bit 1 the one with lists. */
#define RUN(name, plain, listed)                                           \
  do {                                                                     \
    memset(dst, 0, sizeof(Blocks));                                        \
    if (form == 0) gasnet_coll_##name plain;                               \
    if (form == 1) gasnet_coll_wait_sync(gasnet_coll_##name##_nb plain);   \
    if (form == 2) gasnet_coll_##name##M listed;                           \
    if (form == 3) {                                                       \
      gasnet_coll_handle_t handle = gasnet_coll_##name##M_nb listed;       \
      while (gasnet_coll_try_sync_all(&handle, 1) != GASNET_OK) nap_ms(0); \
      CHECK(handle == GASNET_COLL_INVALID_HANDLE);                         \
    }                                                                      \
  } while (0)

static void test_movement(gasnet_image_t image, gasnet_image_t root, int form, int flags) {
  gasnet_team_handle_t all = GASNET_TEAM_ALL;
  long(*src)[kLength] = sources[image - first_image],
  (*dst)[kLength] = results[image - first_image];
  void *srcs[kMaxImages] = {0}, *dsts[kMaxImages] = {0};
  const size_t place = flags & GASNET_COLL_SINGLE ? image : image - first_image;
  srcs[place] = src;
  dsts[place] = dst;
  for (gasnet_image_t block = 0; block < images; ++block) {
    for (int element = 0; element < kLength; ++element)
      src[block][element] = value(image, block, element);
  }

  RUN(broadcast, (all, dst, root, src, kBlock, flags), (all, dsts, root, src, kBlock, flags));
  check_block(dst[0], root, 0);
  RUN(scatter, (all, dst, root, src, kBlock, flags), (all, dsts, root, src, kBlock, flags));
  check_block(dst[0], root, image);
  CHECK(dst[1][0] == 0);
  RUN(gather, (all, root, dst, src, kBlock, flags), (all, root, dst, srcs, kBlock, flags));
  for (gasnet_image_t each = 0; image == root && each < images; ++each)
    check_block(dst[each], each, 0);
  CHECK(dst[image == root ? images : 0][0] == 0);
  RUN(gather_all, (all, dst, src, kBlock, flags), (all, dsts, srcs, kBlock, flags));
  for (gasnet_image_t each = 0; each < images; ++each) check_block(dst[each], each, 0);
  RUN(exchange, (all, dst, src, kBlock, flags), (all, dsts, srcs, kBlock, flags));
  for (gasnet_image_t each = 0; each < images; ++each) check_block(dst[each], each, image);
  CHECK(dst[images][0] == 0);

  /* In place. */
  memcpy(dst[image], src[0], kBlock);
  gasnet_coll_gather_all(all, dst, dst[image], kBlock, kPlain);
  for (gasnet_image_t each = 0; each < images; ++each) check_block(dst[each], each, 0);

  src[0][1] = image % 9 + 1;
  src[0][0] = 0;
  RUN(reduce, (all, root, dst, src, 0, 0, sizeof(long), 2, 1, 10, flags),
      (all, root, dst, srcs, 0, 0, sizeof(long), 2, 1, 10, flags));
  long digits = 0;
  for (gasnet_image_t each = 0; each < images; ++each) digits = 10 * digits + each % 9 + 1;
  CHECK(dst[0][1] == (image == root ? digits : 0) && dst[0][2] == 0);
}

static void test_barrier_of_images(gasnet_image_t image) {
  enum { kImages = GASNET_BARRIERFLAG_IMAGES, kAnonymous = GASNET_BARRIERFLAG_ANONYMOUS };
  gasnet_team_handle_t all = GASNET_TEAM_ALL;
  const int last = image == images - 1;
  int result = 0;
  gasnet_coll_barrier_notify(all, 5, last ? kImages : kImages | kAnonymous);
  while ((result = gasnet_coll_barrier_try(all, 5, kImages)) == GASNET_ERR_NOT_READY) nap_ms(0);
  CHECK(result == GASNET_OK && gasnet_coll_barrier_result(all, &result) == 0 && result == 5);
  CHECK(gasnet_coll_barrier(all, last, kImages) ==
        (images > 1 ? GASNET_ERR_BARRIER_MISMATCH : GASNET_OK));
}

/* With ALLSYNC, a put made just before the call is part of the root's source. */
static void test_in_allsync(gasnet_image_t image) {
  char got = 0;
  if (image == images - 1) {
    nap_ms(20);
    gasnet_put_val(0, at(0, 0), 77, 1);
  }
  gasnet_coll_broadcast(GASNET_TEAM_ALL, &got, 0, at(0, 0), 1,
                        GASNET_COLL_IN_ALLSYNC | GASNET_COLL_OUT_ALLSYNC | GASNET_COLL_LOCAL);
  CHECK(got == 77);
}

static void test_several_in_flight(gasnet_image_t image) {
  gasnet_image_t got[3] = {0};
  gasnet_coll_handle_t handles[2];
  gasnet_coll_broadcast_nb(GASNET_TEAM_ALL, got, images - 1, &image, sizeof image,
                           kPlain | GASNET_COLL_AGGREGATE);
  for (int each = 0; each < 2; ++each) {
    handles[each] = gasnet_coll_broadcast_nb(GASNET_TEAM_ALL, got + 1 + each, images - 1, &image,
                                             sizeof image, kPlain);
  }
  gasnet_coll_wait_sync_some(handles, 2);
  CHECK(handles[0] == GASNET_COLL_INVALID_HANDLE || handles[1] == GASNET_COLL_INVALID_HANDLE);
  gasnet_coll_wait_sync_all(handles, 2);
  CHECK(got[0] == images - 1 && got[1] == got[0] && got[2] == got[0]);
}

static void* be_image(void* number) {
  const gasnet_coll_fn_entry_t functions[] = {{NULL, 0}, {append_digits, GASNET_COLL_NONCOMM}};
  const gasnet_image_t image = (gasnet_image_t)(uintptr_t)number;
  gasnet_coll_init(images == nodes ? NULL : counts, image, functions, 2, 0);
  for (int form = 0; form < 4; ++form) {
    test_movement(image, (form + 1) % images, form, kPlain);
    test_movement(image, images - 1, form,
                  GASNET_COLL_IN_ALLSYNC | GASNET_COLL_OUT_ALLSYNC |
                      (form < 2 ? GASNET_COLL_LOCAL : GASNET_COLL_SINGLE));
  }
  test_barrier_of_images(image);
  test_in_allsync(image);
  test_several_in_flight(image);
  return NULL;
}

static void test_teams(void) {
  gasnet_team_handle_t half = gasnet_coll_team_split(GASNET_TEAM_ALL, me % 2, nodes - me, NULL);
  const gasnet_node_t size = (nodes + 1 - me % 2) / 2, highest = me % 2 + 2 * (size - 1);
  CHECK(gasnet_coll_team_size(half) == size && gasnet_coll_team_rank2node(half, 0) == highest);
  CHECK(gasnet_coll_team_node2rank(half, me) == (highest - me) / 2);
  gasnet_node_t got = 0;
  gasnet_coll_broadcast(half, &got, 0, &me, sizeof me, kPlain);
  CHECK(got == highest && gasnet_coll_barrier(half, (int)highest, 0) == GASNET_OK);
}

void test_collectives(void) {
  pthread_t threads[kMaxLocal];
  for (gasnet_node_t node = 0; node < nodes; ++node) {
    if (node == me) first_image = images;
#ifdef GASNET_PAR
    images += counts[node] = 1 + (node + 1) % kMaxLocal;
#else
    images += counts[node] = 1;
#endif
  }
  *at(me, 0) = 0;
  barrier();
  for (uintptr_t each = 1; each < counts[me]; ++each) {
    pthread_create(threads + each, NULL, be_image, (void*)(first_image + each));
  }
  be_image((void*)(uintptr_t)first_image);
  for (gasnet_image_t each = 1; each < counts[me]; ++each) pthread_join(threads[each], NULL);
  test_teams();
}
