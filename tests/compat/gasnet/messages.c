/* Every form of request and reply, with every number of arguments. */

#include "suite.h"

/* A handler for M arguments has the index kShort + (M) or kPayload + (M), and answers as `form`
 * says.
 */
enum { kShort = 128, kPayload = 148, kCount = 168, kEcho = 169 };
enum Form { kFormShort, kFormMedium, kFormLong, kFormLongAsync };
enum { kRequestLanding = 64, kReplyLanding = kSegmentBytes / 2 + 3 };

/* All nodes agree on these between two barriers. */
static enum Form form;
static size_t payload_bytes;
/* A node plays one part at a time, unless it is alone, and then the request comes first. */
static int expecting_request;
static int handled;
static unsigned char payload[1 << 20];

#define VALUE(i) ((i) % 2 == 0 ? INT32_MIN + (i) : 1000 * (i))
#define ARGUMENT(i) , VALUE(i)
#define PARAMETER(i) , gasnet_handlerarg_t a##i
#define CHECK_ARGUMENT(i) CHECK(a##i == VALUE(i));
#define EACH(M, F) FARSIDE_GASNET_EACH_##M(F)

/* True for a request. */
static int check_arrival(gasnet_token_t token, void* buffer, size_t bytes) {
  const int is_request = expecting_request;
  expecting_request = 0;
  gasnet_node_t source = nodes;
  CHECK(gasnet_AMGetMsgSource(token, &source) == GASNET_OK);
  CHECK(source == (is_request ? 0 : nodes - 1));
  CHECK(bytes == payload_bytes && has_pattern(buffer, bytes, (int)bytes));
  if (form == kFormMedium) CHECK((uintptr_t)buffer % 16 == 0);
  if (form >= kFormLong) CHECK(buffer == at(me, is_request ? kRequestLanding : kReplyLanding));
  ++handled;
  return is_request;
}

/* Gives a call its arguments once they have been expanded. */
#define CALL(function, ...) CHECK(function(__VA_ARGS__) == GASNET_OK)

#define DEFINE(M)                                                                                  \
  static void on_short##M(gasnet_token_t token EACH(M, PARAMETER)) {                               \
    EACH(M, CHECK_ARGUMENT)                                                                        \
    if (check_arrival(token, NULL, 0))                                                             \
      CALL(gasnet_AMReplyShort##M, token, kShort + (M)EACH(M, ARGUMENT));                          \
  }                                                                                                \
  static void on_payload##M(gasnet_token_t token, void* buffer, size_t bytes EACH(M, PARAMETER)) { \
    EACH(M, CHECK_ARGUMENT)                                                                        \
    if (!check_arrival(token, buffer, bytes)) return;                                              \
    if (form == kFormMedium) {                                                                     \
      CALL(gasnet_AMReplyMedium##M, token, kPayload + (M), buffer, bytes EACH(M, ARGUMENT));       \
    } else {                                                                                       \
      CALL(gasnet_AMReplyLong##M, token, kPayload + (M), buffer, bytes,                            \
           at(0, kReplyLanding) EACH(M, ARGUMENT));                                                \
    }                                                                                              \
  }                                                                                                \
  static void request##M(gasnet_node_t to) {                                                       \
    void* landing = at(to, kRequestLanding);                                                       \
    if (form == kFormShort) CALL(gasnet_AMRequestShort##M, to, kShort + (M)EACH(M, ARGUMENT));     \
    if (form == kFormMedium)                                                                       \
      CALL(gasnet_AMRequestMedium##M, to, kPayload + (M), payload,                                 \
           payload_bytes EACH(M, ARGUMENT));                                                       \
    if (form == kFormLong)                                                                         \
      CALL(gasnet_AMRequestLong##M, to, kPayload + (M), payload, payload_bytes,                    \
           landing EACH(M, ARGUMENT));                                                             \
    if (form == kFormLongAsync)                                                                    \
      CALL(gasnet_AMRequestLongAsync##M, to, kPayload + (M), payload, payload_bytes,               \
           landing EACH(M, ARGUMENT));                                                             \
  }
#define EVERY_COUNT(F) \
  F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15) F(16)
EVERY_COUNT(DEFINE)

/* Node 0 sends the last node a request, which that one answers in kind. */
static void exchange(void (*request)(gasnet_node_t), enum Form chosen, size_t bytes) {
  form = chosen;
  payload_bytes = bytes;
  expecting_request = me == nodes - 1;
  handled = 0;
  barrier();
  if (me == 0) {
    fill_pattern(payload, bytes, (int)bytes);
    request(nodes - 1);
    if (form != kFormLongAsync) memset(payload, 0, bytes);
  }
  GASNET_BLOCKUNTIL(handled == (me == 0) + (me == nodes - 1));
}

static void test_every_form(void) {
#define REQUEST(M) request##M,
  void (*const requests[])(gasnet_node_t) = {EVERY_COUNT(REQUEST)};
  CHECK(COUNT(requests) == gasnet_AMMaxArgs() + 1);
  for (int count = 0; count < COUNT(requests); ++count) {
    exchange(requests[count], kFormShort, 0);
    for (enum Form each = kFormMedium; each <= kFormLongAsync; ++each) {
      exchange(requests[count], each, 0);
      exchange(requests[count], each, 1 + (size_t)count * 61);
    }
  }
  exchange(request16, kFormMedium, gasnet_AMMaxMedium());
  exchange(request3, kFormLong, sizeof payload);
  exchange(request3, kFormLongAsync, sizeof payload);
}

static gasnet_hsl_t lock = GASNET_HSL_INITIALIZER;
static long echoes;
static long sum;

static void on_echo(gasnet_token_t token, gasnet_handlerarg_t value) {
  gasnet_hsl_lock(&lock);
  ++echoes;
  gasnet_hsl_unlock(&lock);
  CALL(gasnet_AMReplyShort1, token, kCount, value);
}

static void on_count(gasnet_token_t token, gasnet_handlerarg_t value) {
  (void)token;
  sum += value;
}

/* All send at once and none polls, far beyond what any queue holds. */
static void test_flood(void) {
  enum { kMessages = 20000 };
  for (int value = 1; value <= kMessages; ++value) CALL(gasnet_AMRequestShort1, next, kEcho, value);
  GASNET_BLOCKUNTIL(echoes == kMessages && sum == (long)kMessages * (kMessages + 1) / 2);
  barrier();
}

/* Node 0 comes to the barrier last, when it has no need to wait, with more than one poll's worth.
 */
static void test_barrier_handles_arrivals(int supernodes) {
  enum { kMessages = 400 };
  if (nodes == 1 || supernodes > 1) return;
  sum = 0;
  barrier();
  for (int sent = 0; me == 1 && sent < kMessages; ++sent)
    CALL(gasnet_AMRequestShort1, 0, kCount, 1);
  if (me == 0) nap_ms(20);
  barrier();
  CHECK(sum == (me == 0 ? kMessages : 0));
}

static void test_waiting(void) {
  const int modes[] = {GASNET_WAIT_BLOCK, GASNET_WAIT_SPIN, GASNET_WAIT_SPINBLOCK};
  for (int mode = 0; mode < COUNT(modes); ++mode) {
    CHECK(gasnet_set_waitmode(modes[mode]) == GASNET_OK);
    sum = 0;
    *at(me, 0) = 0;
    barrier();
    if (me == 0) nap_ms(10);
    CALL(gasnet_AMRequestShort1, next, kEcho, 5);
    GASNET_BLOCKUNTIL(sum == 5);
    /* The specification does not promise that a put ends the wait, but programs count on it. */
    if (me == 0) nap_ms(10);
    gasnet_put_val(next, at(next, 0), 1, 1);
    GASNET_BLOCKUNTIL(*(volatile char*)at(me, 0) == 1);
    barrier();
  }

  sum = 0;
  gasnet_hold_interrupts();
  gasnet_resume_interrupts();
  CALL(gasnet_AMRequestShort1, me, kEcho, 7);
  while (sum != 7) CHECK(gasnet_AMPoll() == GASNET_OK);
  CALL(gasnet_AMRequestShort1, me, kEcho, 1);
  while (sum != 8) CHECK(gasnet_try_syncnbi_all() == GASNET_OK);
}

gasnet_handlerentry_t* add_message_handlers(gasnet_handlerentry_t* table) {
#define ENTRIES(M)                                               \
  *table++ = (gasnet_handlerentry_t){kShort + (M), on_short##M}; \
  *table++ = (gasnet_handlerentry_t){kPayload + (M), on_payload##M};
  EVERY_COUNT(ENTRIES)
  *table++ = (gasnet_handlerentry_t){kCount, on_count};
  *table++ = (gasnet_handlerentry_t){kEcho, on_echo};
  return table;
}

void test_messages(int supernodes) {
  test_every_form();
  test_flood();
  test_barrier_handles_arrivals(supernodes);
  test_waiting();
}
