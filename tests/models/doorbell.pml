/* Doorbell of dataplane/transport/shm/doorbell.hpp, as Backoff uses it. A sender has no fence between the
 * store of its work and the load of the bell, so the store waits in a buffer here, as on x86, and
 * the load may overtake it. The sleeping rank either has one thread, which takes its flag back
 * when it wakes, or a second one at the same bell, for which nothing ever comes.
 *
 * Assumes: a store leaves its buffer within the first sleep's millisecond.
 * Holds: no thread stays asleep while it has work, even if later sleeps have no limit at all. */

#define WORK 3
#define ASLEEP 1

/* The flag, and above it the count of rings. */
byte word;
byte work, buffered;
bool in_futex[2];
mtype = { one, several };
mtype threads;

active [2] proctype sleeper() {
  byte announced, done;

#define HAS_WORK (_pid == 0 && work > done)
#define FUTEX_WAIT in_futex[_pid] = (word == announced)

end_never_started:
  if
  :: _pid == 0 -> threads = one
  :: _pid == 0 -> threads = several
  :: _pid == 1 && threads == several
  fi;
look:
  if
#ifdef BUG_WITHDRAWS_FOR_OTHER_THREADS
  :: announced != 0 ->
#else
  :: announced != 0 && threads == one ->
#endif
    d_step { word = word & ~ASLEEP; announced = 0 }
  :: else
  fi;
  if
  :: _pid == 0 && done == WORK -> goto finished
  :: d_step { HAS_WORK -> done++ } goto look
  :: else
  fi;
  d_step { word = word | ASLEEP; announced = word }
  if
  :: HAS_WORK -> goto look
  :: else
  fi;

  FUTEX_WAIT;
#ifdef BUG_FIRST_SLEEP_HAS_NO_LIMIT
  if
  :: _pid == 0 -> !in_futex[0]
  :: else ->
end_first_sleep:
    !in_futex[1]
  fi;
#else
  d_step { !in_futex[_pid] || buffered == 0 -> in_futex[_pid] = false }
#endif
  if
  :: word != announced -> goto look
  :: else
  fi;
#ifndef BUG_NO_LOOK_AFTER_THE_FIRST_SLEEP
  if
  :: HAS_WORK -> goto look
  :: else
  fi;
#endif

  FUTEX_WAIT;
  if
  :: _pid == 0 -> !in_futex[0]
  :: else ->
end_deep_sleep:
    !in_futex[1]
  fi;
  goto look;
finished:
  skip
}

active proctype sender() {
  byte sent, seen;
  do
  :: sent < WORK ->
    d_step { buffered++; sent++ }
    seen = word;
    do
    :: (seen & ASLEEP) == 0 -> break
    /* A compare-and-swap drains the buffer. */
    :: d_step {
        (seen & ASLEEP) != 0 && buffered == 0 && word == seen ->
#ifdef BUG_RINGS_ARE_NOT_COUNTED
        word = 0
#else
        word = (seen | ASLEEP) + 1
#endif
      }
      d_step { in_futex[0] = false; in_futex[1] = false }
      break
    :: d_step { (seen & ASLEEP) != 0 && buffered == 0 && word != seen -> seen = word }
    od
  :: else -> break
  od
}

active proctype store_buffer() {
end:
  do
  :: d_step { buffered > 0 -> buffered--; work++ }
  od
}
