/* Ring of dataplane/transport/shm/ring.hpp, with records of one and two slots. A payload covers
 * the stamp of its second slot, and here looks like the stamp that the next lap will give it.
 *
 * Holds: the reader gets each record once, whole and in order, and takes no payload for one. */

#define SLOTS 4
#define RECORDS 8
#define CREDIT_STEP 2

#ifdef BUG_LAPS_SHARE_STAMPS
#define STAMP_FOR(position) ((position) % SLOTS + 1)
#else
#define STAMP_FOR(position) ((position) + 1)
#endif

byte consumed;
/* A record that begins in the last slot runs on into a spare one. */
byte stamp[SLOTS + 1], length[SLOTS], body[SLOTS + 1];

active proctype writer() {
  byte sent, position, count;
  do
  :: sent < RECORDS ->
    select(count : 1 .. 2);
    consumed + SLOTS - position >= count;
    d_step { length[position % SLOTS] = count; body[position % SLOTS] = sent }
    if
    :: d_step {
        count == 2 ->
        stamp[position % SLOTS + 1] = STAMP_FOR(position + 1 + SLOTS);
        body[position % SLOTS + 1] = RECORDS + sent
      }
    :: else
    fi;
    d_step { stamp[position % SLOTS] = STAMP_FOR(position); position = position + count; sent++ }
  :: else -> break
  od
}

inline tell() {
  if
  :: position + count - consumed >= CREDIT_STEP -> consumed = position + count
  :: else
  fi
}

active proctype reader() {
  byte received, position, count;
  do
  :: received < RECORDS && stamp[position % SLOTS] == STAMP_FOR(position) ->
    count = length[position % SLOTS];
    assert(body[position % SLOTS] == received);
    assert(count == 1 || body[position % SLOTS + 1] == RECORDS + received);
#ifdef BUG_TELLS_BEFORE_IT_CLEARS
    tell();
#endif
#ifndef BUG_LEAVES_PAYLOAD_AS_STAMPS
    if
    :: count == 2 -> stamp[(position + 1) % SLOTS] = 0
    :: else
    fi;
#endif
    tell();
    d_step { position = position + count; received++ }
  :: received == RECORDS -> break
  od
}
