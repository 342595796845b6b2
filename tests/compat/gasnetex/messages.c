/* Requests and replies, with fixed and negotiated payloads. */

#include "suite.h"

enum { kSixteen = 200, kEcho, kCount };
enum { kLong = 1, kNegotiated = 2, kAllocated = 4, kWays = 8 };
enum { kLargest = 300000, kReplyOffset = kSegmentBytes / 2 };

/* Atomic, since under GASNET_PAR any thread that polls may run a handler. */
static int requests, replies;
static Ring ring;

static int load(const int* counter) { return __atomic_load_n(counter, __ATOMIC_ACQUIRE); }

/* Checks what the token says, and counts its message. */
static int note(gex_Token_t token, gex_AM_Index_t index, int is_long) {
  gex_Token_Info_t info;
  CHECK(gex_Token_Info(token, &info, GEX_TI_ALL) == GEX_TI_ALL);
  CHECK(info.gex_ep == gex_TM_QueryEP(ring.tm) && info.gex_is_long == is_long);
  CHECK(info.gex_entry->gex_index == index && info.gex_entry->gex_cdata == &ring);
  CHECK(info.gex_srcrank ==
        gex_TM_TranslateRankToJobrank(ring.tm, info.gex_is_req ? ring.previous : ring.next));
  __atomic_fetch_add(info.gex_is_req ? &requests : &replies, 1, __ATOMIC_RELEASE);
  return info.gex_is_req;
}

#define SIXTEEN -1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, INT32_MIN
typedef gex_AM_Arg_t Arg;
static void sixteen(gex_Token_t token, Arg a, Arg b, Arg c, Arg d, Arg e, Arg f, Arg g, Arg h,
                    Arg i, Arg j, Arg k, Arg l, Arg m, Arg n, Arg o, Arg p) {
  const Arg got[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p}, expected[] = {SIXTEEN};
  CHECK(memcmp(got, expected, sizeof got) == 0);
  if (note(token, kSixteen, 0)) CHECK(gex_AM_ReplyShort(token, kSixteen, 0, SIXTEEN) == 0);
}

static gex_AM_SrcDesc_t filled(gex_AM_SrcDesc_t sd, const void* payload, size_t bytes, int way) {
  CHECK(sd != GEX_AM_SRCDESC_NO_OP && gex_AM_SrcDescSize(sd) >= bytes);
  if (way & kAllocated)
    memcpy(gex_AM_SrcDescAddr(sd), payload, bytes);
  else
    CHECK(gex_AM_SrcDescAddr(sd) == payload);
  return sd;
}

static void reply_by(int way, gex_Token_t token, const void* payload, size_t bytes) {
  char* const dest = ring.at_previous + kReplyOffset;
  const void* const own = way & kAllocated ? NULL : payload;
  gex_Event_t* const lc = way & kAllocated ? NULL : GEX_EVENT_NOW;
  if (!(way & kNegotiated) && (way & kLong)) {
    gex_AM_ReplyLong2(token, kEcho, payload, bytes, dest, GEX_EVENT_NOW, 0, way, (Arg)bytes);
  } else if (!(way & kNegotiated)) {
    gex_AM_ReplyMedium(token, kEcho, payload, bytes, GEX_EVENT_NOW, 0, way, (Arg)bytes);
  } else if (way & kLong) {
    gex_AM_SrcDesc_t sd = gex_AM_PrepareReplyLong(token, own, bytes, bytes, dest, lc, 0, 2);
    gex_AM_CommitReplyLong(filled(sd, payload, bytes, way), kEcho, bytes, dest, way, (Arg)bytes);
  } else {
    CHECK(gex_AM_CancelReplyMedium(gex_AM_PrepareReplyMedium(token, own, 0, 1, lc, 0, 0), 0) == 0);
    gex_AM_SrcDesc_t sd = gex_AM_PrepareReplyMedium(token, own, bytes, bytes, lc, 0, 2);
    gex_AM_CommitReplyMedium2(filled(sd, payload, bytes, way), kEcho, bytes, way, (Arg)bytes);
  }
}

static void echo(gex_Token_t token, void* payload, size_t bytes, Arg way, Arg expected) {
  CHECK(bytes == (size_t)expected && has_pattern(payload, bytes, way));
  const int is_request = note(token, kEcho, way & kLong);
  if (way & kLong) CHECK(payload == ring.own + (is_request ? 1 : kReplyOffset));
  if (!(way & kLong) && bytes != 0) CHECK((uintptr_t)payload % 8 == 0);
  if (is_request) reply_by(way, token, payload, bytes);
}

/* Returns once the source is free. Among the fixed forms, kAllocated stands for GEX_EVENT_GROUP. */
static void request_by(int way, const void* source, size_t bytes) {
  char* const dest = ring.at_next + 1;
  const void* const own = way & kAllocated ? NULL : source;
  gex_Event_t sent = GEX_EVENT_INVALID;
  gex_Event_t* const lc = !(way & kAllocated) ? &sent : way & kNegotiated ? NULL : GEX_EVENT_GROUP;
  if (!(way & kNegotiated) && (way & kLong)) {
    gex_AM_RequestLong(ring.tm, ring.next, kEcho, source, bytes, dest, lc, 0, way, (Arg)bytes);
  } else if (!(way & kNegotiated)) {
    gex_AM_RequestMedium2(ring.tm, ring.next, kEcho, source, bytes, lc, 0, way, (Arg)bytes);
  } else if (way & kLong) {
    gex_AM_SrcDesc_t sd =
        gex_AM_PrepareRequestLong(ring.tm, ring.next, own, bytes, SIZE_MAX, NULL, lc, 0, 2);
    CHECK(gex_AM_CommitRequestLong_v2(filled(sd, source, bytes, way), kEcho, bytes, dest, 0, way,
                                      (Arg)bytes) == 0);
  } else {
    gex_AM_SrcDesc_t sd = gex_AM_PrepareRequestMedium(ring.tm, ring.next, own, 0, 1, lc, 0, 0);
    CHECK(gex_AM_SrcDescSize(sd) == 1 && gex_AM_CancelRequestMedium(sd, 0) == GASNET_OK);
    sd = gex_AM_PrepareRequestMedium(ring.tm, ring.next, own, bytes, bytes, lc, 0, 2);
    gex_AM_CommitRequestMedium(filled(sd, source, bytes, way), kEcho, bytes, way, (Arg)bytes);
  }
  gex_Event_Wait(sent);
  gex_NBI_Wait(GEX_EC_AM, 0);
}

static void count(gex_Token_t token, void* payload, size_t bytes) {
  CHECK(is_all(payload, bytes, 9) && note(token, kCount, 0));
}

void register_message_handlers(gex_EP_t ep) {
  gex_AM_Entry_t table[] = {
      {kSixteen, sixteen, GEX_FLAG_AM_SHORT | GEX_FLAG_AM_REQREP, 16, &ring, "sixteen"},
      {kEcho, echo, GEX_FLAG_AM_MEDLONG | GEX_FLAG_AM_REQREP, 2, &ring, "echo"},
      {kCount, count, GEX_FLAG_AM_MEDIUM | GEX_FLAG_AM_REQUEST, 0, &ring, NULL}};
  CHECK(gex_EP_RegisterHandlers(ep, table, COUNT(table)) == GASNET_OK);
}

static void test_payloads(void) {
  static char source[kLargest];
  static const size_t kSizes[] = {0, 1, 1000, gex_AM_LUBRequestMedium(), kLargest};
  for (int way = 0; way < kWays; ++way) {
    const gex_Flags_t flags =
        way & kNegotiated && way & kAllocated ? GEX_FLAG_AM_PREPARE_LEAST_ALLOC : 0;
    const size_t limit = way & kLong ? gex_AM_MaxRequestLong(ring.tm, ring.next, NULL, flags, 2)
                                     : gex_AM_MaxRequestMedium(ring.tm, ring.next, NULL, flags, 2);
    for (int size = 0; size < COUNT(kSizes) && kSizes[size] <= limit; ++size) {
      const int before = load(&replies);
      fill_pattern(source, kSizes[size], way);
      request_by(way, source, kSizes[size]);
      memset(source, 0, kSizes[size]);
      GASNET_BLOCKUNTIL(load(&replies) == before + 1);
    }
  }
}

/* A refused request is not sent, and one that is tried again arrives once. */
static void test_immediate(void) {
  enum { kRequests = 2000 };
  char payload[3000];
  memset(payload, 9, sizeof payload);
  requests = 0;
  barrier(ring.tm);
  for (int sent = 0; sent < kRequests; ++sent) {
    while (gex_AM_RequestMedium0(ring.tm, ring.next, kCount, payload, sizeof payload, GEX_EVENT_NOW,
                                 GEX_FLAG_IMMEDIATE) != 0) {
      gasnet_AMPoll();
    }
  }
  GASNET_BLOCKUNTIL(load(&requests) >= kRequests);
  barrier(ring.tm);
  CHECK(requests == kRequests);
}

void test_messages(Ring its_ring) {
  ring = its_ring;
  requests = replies = 0;
  barrier(ring.tm);
  CHECK(gex_AM_RequestShort16(ring.tm, ring.next, kSixteen, 0, SIXTEEN) == 0);
  GASNET_BLOCKUNTIL(load(&replies) == 1);
  test_payloads();
  barrier(ring.tm);
  CHECK(requests == replies);
  test_immediate();
}
