/* How two Sessions of dataplane/session choose among links and resume on them. Rank 0 leads. Each
 * rank may give up its link or its dial and dial again, at any moment. The network may cut a
 * direction of a link at any point, and tell either end late or never. A link that has been
 * tampered with is cut too, since its receiver takes nothing more from it. A dial here begins where
 * its handshake has ended. A rank may also close its link with `kRest`, to make room.
 *
 * Holds: each frame is delivered once and in order, no acknowledgement runs ahead, and once the
 * faults are over the two ranks agree on one link, or one rests, and every frame is acknowledged. */

#define FRAMES 2
/* Dials that nothing has forced, and cuts. */
#define WHIMS 2
#define CUTS 1
/* Links that are closed to make room. Each takes the place of a whim. */
#define RESTS 1
#define LINKS 5
#define NONE LINKS

mtype = { frame, ack, offer, accept, rest };
/* Link l's packets for rank r are in wire[2 * l + r]: kind, number, acknowledged. */
chan wire[2 * LINKS] = [2 * FRAMES + 3] of { mtype, byte, byte };
bool cut[2 * LINKS];
/* Whether the rank has closed its end. */
bool closed[2 * LINKS];
/* Whether the rank has yet to see the first packet of a link that the other has dialled. */
bool incoming[2 * LINKS];
byte made, whims, cuts, rests;

byte link[2] = NONE;
byte dial[2] = NONE;
byte generation[2];
bool unconfirmed;
/* State::kUp. */
bool up[2];
/* State::kIdle. */
bool idle[2];
byte given[2], sent[2], acknowledged[2], received[2], told[2];

#define ME _pid
#define OTHER (1 - _pid)
#define LEADS (_pid == 0)

inline put(on, what, count) {
  if
  :: cut[2 * on + OTHER] || closed[2 * on + OTHER]
  :: else -> wire[2 * on + OTHER]!what, count, received[ME]
  fi
}

inline retire(which) {
  if
  :: which != NONE ->
    closed[2 * which + ME] = true;
    do
    :: nempty(wire[2 * which + ME]) -> wire[2 * which + ME]?_, _, _
    :: empty(wire[2 * which + ME]) -> break
    od;
    which = NONE
  :: else
  fi
}

inline take_acknowledgement() {
  assert(upto <= given[ME]);
  acknowledged[ME] = (upto > acknowledged[ME] -> upto : acknowledged[ME]);
  sent[ME] = (upto > sent[ME] -> upto : sent[ME])
}

inline send_waiting() {
  do
  :: sent[ME] < given[ME] -> put(link[ME], frame, sent[ME]); sent[ME]++; told[ME] = received[ME]
  :: else -> break
  od
}

inline go_without_link() {
  retire(link[ME]);
  unconfirmed = (LEADS -> false : unconfirmed);
  up[ME] = false;
  if
#ifdef BUG_RESTS_WITH_FRAMES_UNACKNOWLEDGED
  :: true -> retire(dial[ME]); idle[ME] = true
#else
  :: acknowledged[ME] == given[ME] -> retire(dial[ME]); idle[ME] = true
#endif
  :: else
  fi
}

inline adopt() {
  idle[ME] = false;
  retire(link[ME]);
  link[ME] = l;
  generation[ME] = (LEADS -> generation[ME] + 1 : number);
  unconfirmed = (LEADS -> true : unconfirmed);
  take_acknowledgement();
  retire(dial[ME]);
  up[ME] = true;
  put(l, (LEADS -> accept : ack), generation[ME]);
  told[ME] = received[ME];
#ifndef BUG_RESENDS_NOTHING
  sent[ME] = acknowledged[ME];
#endif
  send_waiting()
}

inline start_dial() {
  retire(dial[ME]);
  l = made;
  made++;
  incoming[2 * l + OTHER] = true;
  if
  :: LEADS -> number = 0; upto = 0; adopt()
  :: else -> dial[ME] = l; up[ME] = false; put(l, offer, generation[ME])
  fi
}

inline receive() {
  wire[2 * l + ME]?kind, number, upto;
  if
  :: incoming[2 * l + ME] || l == dial[ME] ->
    incoming[2 * l + ME] = false;
    dial[ME] = (l == dial[ME] -> NONE : dial[ME]);
    if
#ifdef BUG_LEADER_KEEPS_A_LINK_THAT_WAS_GIVEN_UP
    :: LEADS && kind == offer && !up[ME] -> adopt()
#else
    :: LEADS && kind == offer && (!up[ME] || number == generation[ME]) -> adopt()
#endif
#ifdef BUG_FOLLOWER_TAKES_AN_OLDER_LINK
    :: !LEADS && kind == accept -> adopt()
#else
    :: !LEADS && kind == accept && number > generation[ME] -> adopt()
#endif
    :: else -> retire(l)
    fi
  :: !incoming[2 * l + ME] && l != dial[ME] && kind == rest ->
    assert(l == link[ME]);
    take_acknowledgement();
    go_without_link()
  :: else ->
    assert(l == link[ME]);
    if
    :: kind == frame ->
      /* Session closes the link for a gap, and the sender must never leave one. */
      assert(number <= received[ME]);
      if
#ifdef BUG_DELIVERS_A_FRAME_AGAIN
      :: true -> assert(number == received[ME]); received[ME]++
#else
      :: number == received[ME] -> received[ME]++
      :: else -> told[ME] = 0
#endif
      fi
    :: else
    fi;
    if
    :: upto > acknowledged[ME] || (LEADS && unconfirmed) -> retire(dial[ME]); up[ME] = true
    :: else
    fi;
    unconfirmed = (LEADS -> false : unconfirmed);
    take_acknowledgement()
  fi
}

#define ENDED(which) (which != NONE && closed[2 * which + OTHER] && !cut[2 * which + ME] && \
                      len(wire[2 * which + ME]) == 0)
#define OWED (!idle[ME] && \
              (acknowledged[ME] < given[ME] || (LEADS && unconfirmed) || (made != 0 && !up[ME])))
#define HAS(n) (len(wire[2 * n + ME]) != 0)
#define FORGET l = 0; kind = 0; number = 0; upto = 0

active [2] proctype rank() {
  byte l, number, upto;
  mtype kind;
end:
  do
  :: d_step { given[ME] < FRAMES ->
      given[ME]++;
      idle[ME] = false;
      if
      :: link[ME] != NONE -> send_waiting()
      :: else
      fi
    }
  :: d_step { HAS(0) -> l = 0; receive(); FORGET }
  :: d_step { HAS(1) -> l = 1; receive(); FORGET }
  :: d_step { HAS(2) -> l = 2; receive(); FORGET }
  :: d_step { HAS(3) -> l = 3; receive(); FORGET }
  :: d_step { HAS(4) -> l = 4; receive(); FORGET }
  :: d_step { link[ME] != NONE && told[ME] != received[ME] ->
      put(link[ME], ack, 0);
      told[ME] = received[ME]
    }
  :: d_step { ENDED(link[ME]) -> retire(link[ME]); up[ME] = false }
  :: d_step { ENDED(dial[ME]) -> retire(dial[ME]) }
  :: d_step { rests < RESTS && whims < WHIMS && link[ME] != NONE ->
      rests++;
      whims++;
      put(link[ME], rest, 0);
      go_without_link()
    }
  /* A timeout that comes too early. */
  :: d_step { whims < WHIMS && OWED -> whims++; start_dial(); FORGET }
  :: d_step { cuts < CUTS && link[ME] != NONE -> cuts++; cut[2 * link[ME] + OTHER] = true }
  :: d_step { cuts < CUTS && dial[ME] != NONE -> cuts++; cut[2 * dial[ME] + ME] = true }
  /* One that comes when nothing else can happen. There are links enough for those that are needed. */
  :: atomic { timeout && OWED ->
      d_step { assert(made < LINKS); up[ME] = false; start_dial(); FORGET }
    }
  :: atomic { timeout && !OWED &&
              (idle[OTHER] || (acknowledged[OTHER] == FRAMES && !unconfirmed && up[OTHER])) ->
      assert(received[0] == FRAMES && received[1] == FRAMES);
      assert(link[0] == link[1] || idle[0] || idle[1]);
      break
    }
  od
}
