/* Puts, gets, events and implicit operations. */

#include "suite.h"

enum { kLargest = 1 << 20, kPieces = 64 };
enum { kBlocking, kNow, kDefer, kEvent, kLeaf, kNbiNow, kNbiDefer, kNbiGroup, kRegion, kWays };

static char local[kLargest];

/* Spoils the source as soon as `way` allows it. */
static void put_by(int way, Ring ring, char* dest, size_t bytes) {
  gex_Event_t put = GEX_EVENT_INVALID, source = GEX_EVENT_NO_OP;
  gex_Event_t* const options[kWays] = {
      NULL,          GEX_EVENT_NOW,   GEX_EVENT_DEFER, &source,        GEX_EVENT_GROUP,
      GEX_EVENT_NOW, GEX_EVENT_DEFER, GEX_EVENT_GROUP, GEX_EVENT_GROUP};
  if (way == kLeaf || way == kRegion) gex_NBI_BeginAccessRegion(0);
  if (way == kBlocking) {
    CHECK(gex_RMA_PutBlocking(ring.tm, ring.next, dest, local, bytes, 0) == 0);
  } else if (way < kLeaf) {
    put = gex_RMA_PutNB(ring.tm, ring.next, dest, local, bytes, options[way], 0);
  } else {
    CHECK(gex_RMA_PutNBI(ring.tm, ring.next, dest, local, bytes, options[way], 0) == 0);
  }
  if (way == kLeaf || way == kRegion) put = gex_NBI_EndAccessRegion(0);

  if (way == kEvent) gex_Event_Wait(source);
  if (way == kLeaf) gex_Event_Wait(gex_Event_QueryLeaf(put, GEX_EC_LC));
  if (way == kNbiGroup) gex_NBI_Wait(GEX_EC_LC, 0);
  if (way != kDefer && way != kNbiDefer && way != kRegion) memset(local, 0, bytes);
  gex_Event_Wait(put);
  gex_NBI_Wait(GEX_EC_PUT, 0);
}

static void get_by(int way, Ring ring, const char* source, size_t bytes) {
  if (way % 3 == 0) CHECK(gex_RMA_GetBlocking(ring.tm, local, ring.next, source, bytes, 0) == 0);
  if (way % 3 == 1) {
    gex_Event_t get = gex_RMA_GetNB(ring.tm, local, ring.next, source, bytes, 0);
    while (gex_Event_Test(get) != GASNET_OK) gasnet_AMPoll();
  }
  if (way % 3 == 2) {
    CHECK(gex_RMA_GetNBI(ring.tm, local, ring.next, source, bytes, 0) == 0);
    while (gex_NBI_Test(GEX_EC_GET, 0) != GASNET_OK) gasnet_AMPoll();
  }
}

static void test_sizes_and_ways(Ring ring) {
  static const size_t kSizes[] = {0, 1, 8, 61, 5000, 70001, kLargest};
  for (int size = 0; size < COUNT(kSizes); ++size) {
    for (int way = 0; way < kWays; ++way) {
      const size_t bytes = kSizes[size], offset = kSegmentBytes - bytes - 1 - (size_t)way;
      ring.own[offset - 1] = ring.own[offset + bytes] = '|';
      barrier(ring.tm);
      fill_pattern(local, bytes, way + (int)ring.next);
      put_by(way, ring, ring.at_next + offset, bytes);
      barrier(ring.tm);
      CHECK(has_pattern(ring.own + offset, bytes, way + (int)ring.rank));
      CHECK(ring.own[offset - 1] == '|' && ring.own[offset + bytes] == '|');
      memset(local, 0, bytes);
      get_by(way, ring, ring.at_next + offset, bytes);
      CHECK(has_pattern(local, bytes, way + (int)ring.next));
      barrier(ring.tm);
    }
  }
}

static void test_values(Ring ring) {
  const gex_RMA_Value_t value = 0xf8f7f6f5f4f3f2f1;
  for (size_t bytes = 1; bytes <= sizeof value; ++bytes) {
    const gex_RMA_Value_t low = value & (~(gex_RMA_Value_t)0 >> (64 - 8 * bytes));
    char* const at = ring.at_next + 32 * bytes;
    gex_RMA_PutBlockingVal(ring.tm, ring.next, at, value, bytes, 0);
    gex_Event_Wait(gex_RMA_PutNBVal(ring.tm, ring.next, at + 8, value, bytes, 0));
    gex_RMA_PutNBIVal(ring.tm, ring.next, at + 16, value, bytes, 0);
    gex_NBI_Wait(GEX_EC_ALL, 0);
    for (size_t word = 0; word < 3; ++word) {
      CHECK(gex_RMA_GetBlockingVal(ring.tm, ring.next, at + 8 * word, bytes, 0) == low);
    }
  }
}

static int count_pending(const gex_Event_t* events) {
  int pending = 0;
  for (int at = 0; at < kPieces; ++at) pending += events[at] != GEX_EVENT_INVALID;
  return pending;
}

static void test_arrays_of_events(Ring ring) {
  const size_t piece = 1000;
  fill_pattern(ring.own, kPieces * piece, 5);
  barrier(ring.tm);
  for (int way = 0; way < 4; ++way) {
    gex_Event_t events[kPieces];
    memset(local, 0, kPieces * piece);
    for (size_t at = 0; at < kPieces; ++at) {
      events[at] = gex_RMA_GetNB(ring.tm, local + at * piece, ring.next, ring.at_next + at * piece,
                                 piece, 0);
    }
    if (way == 0) gex_Event_WaitAll(events, kPieces, 0);
    while (way == 1 && gex_Event_TestAll(events, kPieces, 0) != GASNET_OK) gasnet_AMPoll();
    for (int before = 0; way >= 2 && (before = count_pending(events)) != 0;) {
      if (way == 2) gex_Event_WaitSome(events, kPieces, 0);
      while (way == 3 && gex_Event_TestSome(events, kPieces, 0) != GASNET_OK) gasnet_AMPoll();
      CHECK(count_pending(events) < before);
    }
    CHECK(count_pending(events) == 0 && has_pattern(local, kPieces * piece, 5));
    CHECK(gex_Event_TestSome(events, kPieces, 0) == GASNET_OK);
  }
  barrier(ring.tm);
}

/* Each put either is refused, and then has done nothing, or arrives. */
static void test_immediate(Ring ring) {
  enum { kPuts = 400, kBytes = 8192 };
  memset(ring.own, 0, (size_t)kPuts * kBytes);
  barrier(ring.tm);
  char refused[kPuts];
  memset(local, 1, kBytes);
  for (size_t at = 0; at < kPuts; ++at) {
    refused[at] = (char)gex_RMA_PutNBI(ring.tm, ring.next, ring.at_next + at * kBytes, local,
                                       kBytes, GEX_EVENT_NOW, GEX_FLAG_IMMEDIATE);
  }
  gex_NBI_Wait(GEX_EC_PUT, 0);
  for (size_t at = 0; at < kPuts; ++at) {
    gex_RMA_GetBlocking(ring.tm, local, ring.next, ring.at_next + at * kBytes, kBytes, 0);
    CHECK(is_all(local, kBytes, !refused[at]));
  }
  barrier(ring.tm);
}

void test_transfers(Ring ring) {
  test_sizes_and_ways(ring);
  test_values(ring);
  barrier(ring.tm);
  test_arrays_of_events(ring);
  test_immediate(ring);
}
