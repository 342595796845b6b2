/* The Consensus of services/agent, among three agents. Any may crash, and any may be suspected
 * though it lives, as in a partition. An agent reads another's state whenever it likes, and a leader
 * acts on what it has last read. A change gives up the hosts that its proposer suspects; the first
 * may instead decide a vote. It is tagged with its proposer, so that two never look alike.
 *
 * Holds: living agents never commit different changes for one epoch, so at most one side of a
 * partition goes on. And nothing hangs: in the end all that go on have the same members, which are
 * exactly those, and have decided the vote. */

#define N 3
#define FAULTS 3
#define EPOCHS 3
#define BIT(host) (1 << (host))
#define COUNT(set) (((set) & 1) + ((set) >> 1 & 1) + ((set) >> 2 & 1))
#define FIRST(set) (((set) & 1) -> 0 : (((set) & 2) -> 1 : 2))
/* A change is the set of its lost hosts, and above that its first proposer plus 1. 0 is none. */
#define LOST(change) ((change) & 7)

byte faults;
bool alive[N] = true;
byte epoch[N], members[N] = 7, suspects[N], certain[N];
byte accepted[N], proposer[N];
byte log[N * EPOCHS];
/* What host i has last read of host j, at N * i + j. */
byte seen_epoch[N * N], seen_suspects[N * N], seen_accepted[N * N], seen_proposer[N * N];

#define ME _pid
#define AT(other) (N * ME + (other))
#define TRUSTED (members[ME] & ~suspects[ME])
#define LEADS (FIRST(TRUSTED) == ME)

#ifdef BUG_BOTH_HALVES_GO_ON
#define WINS_TIE true
#else
#define WINS_TIE (TRUSTED & BIT(FIRST(members[ME])))
#endif
#ifdef BUG_NO_QUORUM
#define QUORUM true
#else
#define QUORUM (2 * COUNT(TRUSTED) > COUNT(members[ME]) || \
                (2 * COUNT(TRUSTED) == COUNT(members[ME]) && WINS_TIE) || \
                suspects[ME] == certain[ME])
#endif

#ifdef BUG_NO_PROMISE
#define PROMISED(other) true
#else
#define EARLIER (members[ME] & (BIT(ME) - 1))
#define PROMISED(other) ((seen_suspects[AT(other)] & EARLIER) == EARLIER)
#endif
#define SKIPS(other) ((other) == ME || !(TRUSTED & BIT(other)))
#define FOLLOWS(other) (SKIPS(other) || (seen_epoch[AT(other)] == epoch[ME] && PROMISED(other)))
#define HAS_MINE(other) (SKIPS(other) || \
                         (seen_accepted[AT(other)] != 0 && seen_proposer[AT(other)] == ME))
#define READY (LEADS && QUORUM && FOLLOWS(0) && FOLLOWS(1) && FOLLOWS(2))
#define PROPOSED (accepted[ME] != 0 && proposer[ME] == ME)
#ifdef BUG_NO_ACKNOWLEDGEMENTS
#define ALL_HAVE_MINE true
#else
#define ALL_HAVE_MINE (HAS_MINE(0) && HAS_MINE(1) && HAS_MINE(2))
#endif
#define HAS_ANY(other) (!SKIPS(other) && seen_accepted[AT(other)] != 0)
#define HAS_WORK (suspects[ME] != 0 || epoch[ME] == 0 || accepted[ME] != 0 || \
                  HAS_ANY(0) || HAS_ANY(1) || HAS_ANY(2))

/* Whether reading that host would change anything. */
#define HAS_NEWS(other) ((other) != ME && (members[ME] & BIT(other)) && \
  (epoch[other] > epoch[ME] || (!(suspects[ME] & BIT(other)) && \
   (seen_epoch[AT(other)] != epoch[other] || seen_suspects[AT(other)] != suspects[other] || \
    seen_accepted[AT(other)] != accepted[other] || seen_proposer[AT(other)] != proposer[other]))))
#define UNSUSPECTED(other) ((other) != ME && (TRUSTED & BIT(other)))

#define NEWLY_DEAD(other) (!alive[other] && (members[ME] & ~certain[ME] & BIT(other)))

inline commit(change) {
  for (k : 0 .. N - 1) {
    assert(!alive[k] || epoch[k] <= epoch[ME] || log[EPOCHS * k + epoch[ME]] == change)
  }
  k = 0;
  log[EPOCHS * ME + epoch[ME]] = change;
  members[ME] = members[ME] & ~LOST(change);
  suspects[ME] = suspects[ME] & members[ME];
  certain[ME] = certain[ME] & members[ME];
  epoch[ME]++;
  accepted[ME] = 0;
  proposer[ME] = 0;
  if
  :: members[ME] & BIT(ME)
  :: else -> alive[ME] = false
  fi
}

inline receive(other) {
  if
  :: epoch[other] == epoch[ME] + 1 -> commit(log[EPOCHS * other + epoch[ME]])
  :: epoch[other] > epoch[ME] + 1 -> alive[ME] = false
  :: else
  fi;
  if
  :: !alive[ME] || !(TRUSTED & BIT(other))
  :: else ->
    if
    :: suspects[other] & BIT(ME) -> suspects[ME] = suspects[ME] | BIT(other)
    :: else ->
      suspects[ME] = suspects[ME] | (suspects[other] & members[ME]);
      certain[ME] = certain[ME] | (certain[other] & members[ME]);
      seen_epoch[AT(other)] = epoch[other];
      seen_suspects[AT(other)] = suspects[other];
      seen_accepted[AT(other)] = accepted[other];
      seen_proposer[AT(other)] = proposer[other];
      if
      :: epoch[other] == epoch[ME] && accepted[other] != 0 && proposer[other] == other &&
         FIRST(TRUSTED) == other ->
        accepted[ME] = accepted[other];
        proposer[ME] = other
      :: else
      fi
    fi
  fi
}

/* Its last state comes before the FIN. It may also have lost its power, and then only times out. */
inline notice_death(other) {
  receive(other);
  if
  :: alive[ME] && (members[ME] & BIT(other)) ->
    suspects[ME] = suspects[ME] | BIT(other);
    certain[ME] = certain[ME] | BIT(other)
  :: else
  fi
}

inline time_out(other) {
  suspects[ME] = suspects[ME] | BIT(other);
#ifdef BUG_REFUSAL_IS_DEATH
  certain[ME] = certain[ME] | BIT(other);
#endif
  if
  :: alive[other] -> faults++
  :: else
  fi
}

inline propose() {
#ifdef BUG_FORGETS_ACCEPTED
  accepted[ME] = 0;
#else
  for (k : 0 .. N - 1) {
    if
    :: HAS_ANY(k) && (accepted[ME] == 0 || seen_proposer[AT(k)] > proposer[ME]) ->
      accepted[ME] = seen_accepted[AT(k)];
      proposer[ME] = seen_proposer[AT(k)]
    :: else
    fi
  }
  k = 0;
#endif
  if
  :: accepted[ME] == 0 -> accepted[ME] = suspects[ME] | (ME + 1) << 3
  :: else
  fi;
  proposer[ME] = ME
}

#define MAY_TIME_OUT(other) (UNSUSPECTED(other) && (!alive[other] || faults < FAULTS))

active [N] proctype agent() {
  byte k, change;
end:
  do
  :: d_step { alive[ME] && HAS_NEWS(0) -> receive(0) }
  :: d_step { alive[ME] && HAS_NEWS(1) -> receive(1) }
  :: d_step { alive[ME] && HAS_NEWS(2) -> receive(2) }
  :: d_step { alive[ME] && NEWLY_DEAD(0) -> notice_death(0) }
  :: d_step { alive[ME] && NEWLY_DEAD(1) -> notice_death(1) }
  :: d_step { alive[ME] && NEWLY_DEAD(2) -> notice_death(2) }
  :: d_step { alive[ME] && MAY_TIME_OUT(0) -> time_out(0) }
  :: d_step { alive[ME] && MAY_TIME_OUT(1) -> time_out(1) }
  :: d_step { alive[ME] && MAY_TIME_OUT(2) -> time_out(2) }
  :: d_step { alive[ME] && READY && !PROPOSED && HAS_WORK -> propose() }
  :: d_step {
      alive[ME] && READY && PROPOSED && ALL_HAVE_MINE ->
      change = accepted[ME];
      commit(change);
      change = 0
    }
  :: d_step { alive[ME] && !QUORUM -> alive[ME] = false }
  :: d_step { alive[ME] && faults < FAULTS -> alive[ME] = false; faults++ }
  /* No more faults. */
  :: d_step { faults < FAULTS -> faults = FAULTS }
  od
}

#define LIVING ((alive[0] -> 1 : 0) | (alive[1] -> 2 : 0) | (alive[2] -> 4 : 0))
#define SETTLED(host) (!alive[host] || (members[host] == LIVING && epoch[host] > 0))

active proctype observer() {
  timeout -> assert(SETTLED(0) && SETTLED(1) && SETTLED(2))
}
