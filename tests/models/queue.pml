/* CellQueue and CellQueueReader of dataplane/transport/shm/cell_queue.hpp, one statement for each
 * access to shared memory. Producers use their cells again as soon as they are given back.
 *
 * Holds: each producer's messages arrive once and in order, none is left behind, and no producer
 * writes to a cell that has been given back. */

#define PRODUCERS 3
#define MESSAGES 3
/* Producer p has the cells 2p + 1 and 2p + 2. */
#define LINKS (2 * PRODUCERS + 1)

byte head, tail;
byte next[LINKS];
bool lent[LINKS];
byte body[LINKS];

active [PRODUCERS] proctype producer() {
  byte sent, cell, last;
  do
  :: sent < MESSAGES ->
    d_step {
      !lent[2 * _pid + 1 + sent % 2] ->
      cell = 2 * _pid + 1 + sent % 2;
      body[cell] = sent;
      lent[cell] = true
    }
#ifndef BUG_LINK_IS_NOT_CLEARED
    next[cell] = 0;
#endif
    d_step { last = tail; tail = cell }
    d_step {
      if
      :: last == 0 -> head = cell
      :: else -> assert(lent[last]); next[last] = cell
      fi;
      sent++;
      last = 0;
      cell = 0
    }
  :: else -> break
  od
}

active proctype consumer() {
  byte expected[PRODUCERS];
  byte received, front, following;
  bool consumed;
  do
  :: front == 0 && received == PRODUCERS * MESSAGES -> break
  :: d_step { front == 0 && head != 0 -> front = head }
#ifndef BUG_HEAD_IS_CLEARED_LATE
    head = 0
#endif
  :: d_step {
      front != 0 && !consumed ->
      assert(lent[front] && body[front] == expected[(front - 1) / 2]);
      expected[(front - 1) / 2]++;
      received++;
      consumed = true
    }
  /* The guard leaves out only the polls that would change nothing. */
  :: d_step { consumed && (next[front] != 0 || tail == front) -> following = next[front] }
    if
    :: following != 0
#ifdef BUG_TAIL_IS_STORED
    :: following == 0 -> tail = 0
#else
    :: d_step { following == 0 && tail == front -> tail = 0 }
#ifdef BUG_HEAD_IS_CLEARED_LATE
      head = 0
#endif
    :: following == 0 && tail != front -> goto poll_again
#endif
    fi;
    d_step { lent[front] = false; front = following; following = 0; consumed = false }
poll_again:
    skip
  od
}
