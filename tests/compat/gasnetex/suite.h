/* The conformance suite for gasnetex.h. */
#pragma once

#include <gasnetex.h>

#include "../check.h"

enum { kSegmentBytes = 4 << 20, kMaxRanks = 16 };

extern gex_Client_t client;
extern gex_Rank_t me, ranks;

/* A team whose endpoints all have a segment of kSegmentBytes, as one member sees it. */
typedef struct {
  gex_TM_t tm;
  gex_Rank_t rank, size, next, previous;
  char *own, *at_next, *at_previous, *at_first;
} Ring;

Ring ring_of(gex_TM_t tm);
void barrier(gex_TM_t tm);

/* Both give every endpoint's handlers the same indexes. */
void register_message_handlers(gex_EP_t ep);
void register_vis_handlers(gex_EP_t ep);

/* A team of all ranks in reverse, on new endpoints with segments in the client's own memory. */
gex_TM_t make_team_of_new_endpoints(gex_TM_t world);
void test_endpoints(gex_TM_t world);
void test_teams(gex_TM_t world);

void test_transfers(Ring ring);
void test_messages(Ring ring);
void test_atomics(Ring ring);
void test_vis(Ring ring);
void test_collectives(Ring ring);
void test_threads(Ring ring);
