// Mounts lease objects from each other: src/fs/leases.c and src/fs/recalls.c.
//
// A note is sent until it is answered, so a lost one is a late one, and any order is tried. Serials
// are left out: cancelling an ask forgets its grants, and REPEATS stands for its old copies.

#ifndef MOUNTS
#define MOUNTS 2 // 2 or 3
#endif
#ifndef OBJECTS
#define OBJECTS 1 // 1 or 2
#endif
#ifndef CALLS
#define CALLS 3 // in all; a mount makes one at a time
#endif
#ifndef REPEATS
#define REPEATS 0 // asks that arrive again, however long after their time
#endif
// With CYCLES, models/check also looks for a run that never ends.

#define WEAKNESSES(X) \
    X(ask_not_cancelled) X(old_grant_counts) X(asker_not_noted) X(reader_leaves_lease) \
    X(grant_before_applied) X(grant_before_dropped) X(grant_without_position) \
    X(late_answer_believed) X(nobody_gives_way) X(everybody_gives_way)
#include "common.pml"

// Traces print these.
#define SHARED 's'
#define EXCLUSIVE 'x'

mtype = { ASKED, ACCEPTED, GRANTED }

// What one mount knows of one object. Versions count from 1, and stand for positions too.
typedef Lease {
    byte wanted; // by its waiting call
    byte asking;
    bool exclusive;
    byte holders;
    byte cached; // a version, or 0
    bool must_drop;
    bool unapplied; // `cached` is its own change, and no brick shows that yet
    byte position = 1;
    byte answer;    // on its way from a brick
    bool was_held;  // since that was asked for
    mtype stage[MOUNTS]; // of its ask, at each other mount
    byte granted_position[MOUNTS]
}

typedef Mount {
    Lease lease[OBJECTS]
}

Mount mount[MOUNTS];
#define LEASE(m, o) mount[m].lease[o]
#define OWN LEASE(m, o)
#define OTHERS(m) (BIT(MOUNTS) - 1 - BIT(m))

byte latest[OBJECTS] = 1;
byte waiting;             // the mounts that have a call
byte older_than[MOUNTS];  // the mounts whose calls are younger than its own
byte calls, repeats;
hidden byte i, j;

#define HAS_LEASE(l) (l.wanted == EXCLUSIVE -> l.exclusive : l.holders == 0)
#define IS_READY(l) (!l.wanted || (HAS_LEASE(l) && l.cached))
#define AWAITS_NOBODY(l) (!l.stage[0] && !l.stage[1] && !l.stage[MOUNTS - 1])

// The kernel may answer from any cache at any time.
inline check_object(o) {
    j = 0;
    for (i : 0 .. MOUNTS - 1) {
        assert(LEASE(i, o).cached == 0 || LEASE(i, o).cached == latest[o]); // no stale read
        j = j + LEASE(i, o).exclusive
    }
    assert(j <= 1) // one writer
}

#define MUST_GRANT (OWN.asking == EXCLUSIVE -> OTHERS(m) : (OWN.asking -> OWN.holders : 0))

// Weakened, a grant that was made for the old serial counts for the new one.
inline reset_ask() {
    for (i : 0 .. MOUNTS - 1) {
        if
        :: WEAK(old_grant_counts) && OWN.stage[i] == GRANTED
        :: else -> OWN.stage[i] = (HAS(MUST_GRANT, i) -> ASKED : 0); OWN.granted_position[i] = 0
        fi
    }
    skip
}

inline accept_ask(mode) {
    printf("mount %d accepts an %c ask for %d from %d\n", m, mode, o, other);
    OWN.exclusive = OWN.exclusive && mode == SHARED && WEAK(reader_leaves_lease);
    if
    :: mode == EXCLUSIVE ->
        OWN.holders = OWN.holders | (WEAK(asker_not_noted) -> 0 : BIT(other));
        OWN.must_drop = OWN.cached != 0;
        OWN.was_held = OWN.answer != 0
    :: else
    fi;
    if
    :: (OWN.asking == EXCLUSIVE || mode == EXCLUSIVE) && !WEAK(ask_not_cancelled) ->
        OWN.asking = 0;
        reset_ask()
    :: else
    fi
}

#define THEIRS LEASE(other, o)
#define PUTS_OFF \
    (OWN.wanted && (OWN.wanted == EXCLUSIVE || THEIRS.asking == EXCLUSIVE) && \
     (HAS(older_than[m], other) || WEAK(nobody_gives_way)) && !WEAK(everybody_gives_way))
#define MAY_GRANT \
    ((!OWN.unapplied || WEAK(grant_before_applied)) && \
     (THEIRS.asking == SHARED || !OWN.must_drop || WEAK(grant_before_dropped)))

// What mount m does about object o with the notes of one other mount.
proctype Notes(byte m, o, other) {
    do
    :: d_step {
            THEIRS.stage[m] == ASKED && !PUTS_OFF ->
            accept_ask(THEIRS.asking);
            THEIRS.stage[m] = ACCEPTED
        }
    :: d_step { repeats < REPEATS -> repeats++; accept_ask(SHARED) }
    :: d_step { repeats < REPEATS -> repeats++; accept_ask(EXCLUSIVE) }
    :: d_step {
            THEIRS.stage[m] == ACCEPTED && MAY_GRANT ->
            printf("mount %d grants %d to %d\n", m, o, other);
            THEIRS.stage[m] = GRANTED;
            THEIRS.granted_position[m] = (WEAK(grant_without_position) -> 0 : OWN.position)
        }
    :: d_step {
            OWN.asking && OWN.stage[other] == GRANTED ->
            printf("mount %d has the grant of %d from %d\n", m, o, other);
            OWN.position = MAX(OWN.position, OWN.granted_position[other]);
            OWN.stage[other] = 0;
            OWN.granted_position[other] = 0;
            OWN.holders = OWN.holders & ~BIT(other);
            if
            :: AWAITS_NOBODY(OWN) -> OWN.exclusive = OWN.asking == EXCLUSIVE; OWN.asking = 0
            :: else
            fi;
            check_object(o)
        }
    od
}

// What mount m does about object o by itself. Its brick is as far behind as it may be.
proctype Object(byte m, o) {
    do
    :: d_step {
            OWN.wanted && !HAS_LEASE(OWN) && !OWN.asking ->
            printf("mount %d asks for %d\n", m, o);
            OWN.asking = OWN.wanted;
            reset_ask()
        }
    :: d_step {
            OWN.wanted && !OWN.holders && !OWN.cached && !OWN.answer ->
            OWN.answer = OWN.position
        }
    :: d_step {
            OWN.answer ->
            printf("mount %d reads version %d of %d\n", m, OWN.answer, o);
            if
            :: !OWN.holders && (!OWN.was_held || WEAK(late_answer_believed)) ->
                OWN.cached = OWN.answer
            :: else
            fi;
            OWN.answer = 0;
            OWN.was_held = false;
            check_object(o)
        }
    :: d_step { OWN.unapplied -> OWN.unapplied = false; OWN.position = OWN.cached }
    :: d_step { OWN.must_drop && !OWN.holders -> OWN.must_drop = false } // the ask is void
    :: d_step { OWN.must_drop && !OWN.unapplied -> OWN.must_drop = false; OWN.cached = 0 }
    od
}

// Clocks may be wrong, so a new call may pass for the oldest.
inline begin_call(first, last) {
    calls++;
    LEASE(m, 0).wanted = first;
    LEASE(m, OBJECTS - 1).wanted = (OBJECTS == 1 -> first : last);
    printf("mount %d has a call: %c%c\n", m, first, (last -> last : ' '));
    if
    :: waiting -> older_than[m] = waiting
    :: for (j : 0 .. MOUNTS - 1) { older_than[j] = older_than[j] | HAS(waiting, j) << m }
    fi;
    waiting = waiting | BIT(m)
}

inline finish_with(o) {
    if
    :: OWN.wanted == EXCLUSIVE -> latest[o]++; OWN.cached = latest[o]; OWN.unapplied = true
    :: else
    fi;
    OWN.wanted = 0;
    check_object(o)
}

#define MAY_CALL (calls < CALLS && !HAS(waiting, m))

proctype Calls(byte m) {
    do
    :: atomic { MAY_CALL -> begin_call(SHARED, 0) }
    :: atomic { MAY_CALL -> begin_call(EXCLUSIVE, 0) }
#if OBJECTS == 2
    :: atomic { MAY_CALL -> begin_call(SHARED, EXCLUSIVE) }
    :: atomic { MAY_CALL -> begin_call(EXCLUSIVE, SHARED) }
    :: atomic { MAY_CALL -> begin_call(EXCLUSIVE, EXCLUSIVE) }
#endif
    :: d_step {
            HAS(waiting, m) && IS_READY(LEASE(m, 0)) && IS_READY(LEASE(m, OBJECTS - 1)) ->
            printf("mount %d answers its call\n", m);
            finish_with(0);
            finish_with(OBJECTS - 1);
            waiting = waiting & ~BIT(m);
            older_than[m] = 0;
            for (i : 0 .. MOUNTS - 1) { older_than[i] = older_than[i] & ~BIT(m) }
            skip
        }
    od
}

init {
    byte m, o, other;
    atomic {
        c_code { WEAKNESSES(READ) };
        for (m : 0 .. MOUNTS - 1) {
            run Calls(m);
            for (o : 0 .. OBJECTS - 1) {
                run Object(m, o);
                for (other : 1 .. MOUNTS - 1) { run Notes(m, o, (m + other) % MOUNTS) }
            }
        }
    }
    // Every run must end, so with this label any cycle is an error: no livelock.
accept_any_cycle:
    timeout -> assert(waiting == 0) // no deadlock
}
