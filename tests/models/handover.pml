/* How Outbox and Inbox of dataplane/transport/shm move a pair between the queue and a ring. Two
 * senders compete for one ring, and take it and give it back at any moment. The queue is a channel
 * here; queue.pml shows that it is one. Records take one slot; ring.pml has longer ones.
 *
 * Holds: each sender's messages arrive once, in order and under its name, and none is left
 * behind. */

#define SENDERS 2
#define MESSAGES 4
/* How often each sender may take the ring. */
#define TURNS 2
#define SLOTS 3
#define CREDIT_STEP 2

mtype = { message, open_ring, close_ring };
chan queue = [3] of { mtype, byte, byte };

bool taken;
byte consumed;
/* The record's position plus one. */
byte stamp[SLOTS];
byte slot_sender[SLOTS];
byte slot_body[SLOTS];

active [SENDERS] proctype sender() {
  byte sent, turns, position, limit;
  bool has_ring;
  do
  :: atomic { sent < MESSAGES && !has_ring && nfull(queue) -> queue!message, _pid, sent; sent++ }
  :: d_step { sent < MESSAGES && !has_ring && turns < TURNS && !taken -> taken = true; turns++ }
    d_step { position = consumed; limit = position; has_ring = true }
    queue!open_ring, _pid, 0
  :: d_step {
      sent < MESSAGES && has_ring && consumed + SLOTS > position ->
      limit = consumed + SLOTS
    }
    d_step { slot_sender[position % SLOTS] = _pid; slot_body[position % SLOTS] = sent }
    d_step { stamp[position % SLOTS] = position + 1; position++; sent++ }
    /* claim_ahead */
    if
#ifdef BUG_CLAIMS_PAST_ITS_CREDIT
    :: stamp[(position + 1) % SLOTS] = 0
#else
    :: 1 < limit - position -> stamp[(position + 1) % SLOTS] = 0
#endif
    :: skip
    fi
  :: atomic {
      has_ring && nfull(queue) ->
      queue!close_ring, _pid, 0;
      has_ring = false;
      position = 0;
      limit = 0
    }
  :: sent == MESSAGES -> break
  od
}

#define RING_HAS_MAIL (stamp[position % SLOTS] == position + 1)

inline deliver(from, number) {
  assert(number == expected[from]);
  expected[from]++;
  received++
}

active proctype receiver() {
  byte expected[SENDERS];
  byte received, who, body, holder, position, told;
  bool open;
  do
  :: atomic { queue?message, who, body -> deliver(who, body); who = 0; body = 0 }
  :: atomic {
      queue?open_ring, holder, _ ->
      assert(!open);
      open = true;
      position = consumed;
      told = position
    }
#ifdef BUG_CLOSES_A_RING_THAT_HAS_MAIL
  :: queue?[close_ring, _, _] ->
#else
  :: queue?[close_ring, _, _] && !RING_HAS_MAIL ->
#endif
#ifndef BUG_KEEPS_ITS_POSITION_AT_CLOSE
    consumed = position;
#endif
    atomic { queue?close_ring, _, _; open = false; taken = false }
#ifdef BUG_READS_A_RING_BEFORE_ITS_NOTICE
  :: RING_HAS_MAIL ->
    holder = slot_sender[position % SLOTS];
#else
  :: open && RING_HAS_MAIL ->
#endif
    d_step {
      assert(slot_sender[position % SLOTS] == holder);
      deliver(holder, slot_body[position % SLOTS]);
      position++
    }
    if
    :: d_step { position - told >= CREDIT_STEP -> told = position; consumed = position }
    :: position - told < CREDIT_STEP
    fi
  :: received == SENDERS * MESSAGES -> break
  od;
  /* Notices may still come. */
end:
  do
  :: queue?open_ring, _, _
  :: queue?close_ring, _, _
  od
}
