// Three bricks keep the list of mounts: src/replica/{tenants,renewal}.c and src/brick/tenancy.c.
//
// Entries do not affect each other, so only one mount's is followed. That mount and any number of
// others draw up lists, which reach any bricks at any later time, or never. The others act on a
// list as soon as it is open. A renewal ends at the mount no later than at the brick, in one step.

#ifndef OPENS
#define OPENS 3 // lists that are drawn up after the first
#endif
// RESTARTS lets a brick restart at any time, and lose a list that it has not synced.
// JOINING leaves the mount out of the first list.

#define WEAKNESSES(X) \
    X(renewed_mount_dropped) X(one_renewal_enough) X(renewal_ignores_since) X(one_list_believed) \
    X(lists_before_fence) X(followed_on_one_brick) X(followed_from_memory) X(renewal_from_memory) \
    X(restart_ends_leases) X(relisted_mount_forgotten) X(leases_outlive_since) \
    X(joiner_renumbered)
#include "common.pml"

typedef List {
    byte stream;
    byte since; // of the mount's entry, or 0 if it has none
    byte bricks // that have reported it; all three, once it is open
}

typedef Brick {
    byte list, synced_list;
    byte fence;  // it opens no stream below this
    bool relies  // it has not seen the mount's lease end
}

List list[OPENS + 1];
Brick brick[3];
byte drawn;
byte stream, since, leases_since, renewed, own_list; // the mount's
bool was_suspected; // some opener has taken its lease to have ended
hidden byte i, newest, next, kept, listed, answers_when_dropped, writes_after_break;

#define LIST_AT(b) list[brick[b].list]
#define IS_OPEN(k) (list[k].bricks == 7 || (list[k].bricks && WEAK(followed_on_one_brick)))
#define ANSWERS (SIZE(renewed) >= 2 - WEAK(one_renewal_enough))
// A mount that is listed anew may not know it yet, so the others must hear from it first.
#define FREES_LEASES(k) \
    (list[k].since == 0 || (list[k].since != leases_since && WEAK(relisted_mount_forgotten)))

inline check_leases() {
    for (i : 0 .. OPENS) {
        if
        :: IS_OPEN(i) && since && list[i].stream >= leases_since ->
            answers_when_dropped = ANSWERS && FREES_LEASES(i);
            assert(!answers_when_dropped);
            writes_after_break = list[i].stream <= stream && list[i].since != leases_since;
            assert(!writes_after_break)
        :: else
        fi
    }
    skip
}

// Of the newest lists, all but one have lost. An entry that begins in them is safe to keep: the
// mount has that `since` only if its list won.
inline find_unbroken_since(quorum) {
    kept = 255;
    for (i : 0 .. 2) {
        if
        :: HAS(quorum, i) && LIST_AT(i).stream == newest ->
            if
            :: kept == 255 || (WEAK(one_list_believed) && !kept) -> kept = LIST_AT(i).since
            :: kept != 255 && MAX(kept, LIST_AT(i).since) == newest && !WEAK(joiner_renumbered) ->
                kept = newest
            :: else -> kept = (kept == LIST_AT(i).since || WEAK(one_list_believed) -> kept : 0)
            fi
        :: else
        fi
    }
    skip
}

mtype = { BY_ITSELF, KEEPING_IT, DROPPING_IT }

// The newest stream is sealed on the quorum first, so that the lists read are its last.
inline draw_up(quorum, how) {
    d_step {
        drawn < OPENS && (drawn || quorum % 4 == 3) -> // at first the bricks are alike
        newest = 0; next = 0; listed = false;
        for (i : 0 .. 2) {
            if
            :: HAS(quorum, i) ->
                newest = MAX(newest, LIST_AT(i).stream);
                next = MAX(MAX(next, brick[i].fence), newest + 1);
                listed = listed || LIST_AT(i).since
            :: else
            fi
        }
        for (i : 0 .. 2) {
            brick[i].fence = (HAS(quorum, i) && !WEAK(lists_before_fence) -> next : brick[i].fence)
        }
        find_unbroken_since(quorum);
        drawn++;
        list[drawn].stream = next;
        if
        :: how == BY_ITSELF ->
            own_list = drawn;
            list[drawn].since = (since && kept == since -> since : next)
        :: how == KEEPING_IT && listed -> list[drawn].since = (kept -> kept : next)
        :: else -> was_suspected = was_suspected || listed
        fi;
        printf("list %d, for stream %d, from bricks %d: since %d\n", drawn, next, quorum,
               list[drawn].since)
    }
}

#define DRAW_UP(how) :: draw_up(3, how) :: draw_up(5, how) :: draw_up(6, how) :: draw_up(7, how)

proctype Openers() {
    do
    DRAW_UP(BY_ITSELF)
    DRAW_UP(KEEPING_IT)
    DRAW_UP(DROPPING_IT)
    od
}

inline report_list() {
    LIST_AT(b).bricks = (LIST_AT(b).bricks & ~BIT(b) -> 7 : BIT(b))
}

inline sync() {
    brick[b].synced_list = brick[b].list;
    report_list();
    check_leases()
}

inline take_list() {
    printf("brick %d takes list %d\n", b, k);
    brick[b].list = k;
#if RESTARTS
    if
    :: WEAK(followed_from_memory) -> report_list(); check_leases()
    :: else
    fi
#else
    sync()
#endif
}

#define DROPS_RENEWED_MOUNT (!list[k].since && LIST_AT(b).since && brick[b].relies)

// A brick is asked to open the stream, or to catch up with one that is open.
proctype Delivery(byte b, k) {
    do
    :: d_step {
            list[k].stream > LIST_AT(b).stream && list[k].stream >= brick[b].fence &&
            (!DROPS_RENEWED_MOUNT || WEAK(renewed_mount_dropped)) ->
            take_list()
        }
    :: d_step {
            IS_OPEN(k) && brick[b].list != k && list[k].stream >= LIST_AT(b).stream ->
            take_list()
        }
    od
}

#define LISTS_IT(k) (list[k].since == since || (list[k].since && WEAK(renewal_ignores_since)))

proctype Renewals(byte b) {
    do
    :: d_step {
            since && LISTS_IT(brick[b].list) &&
            (LISTS_IT(brick[b].synced_list) || WEAK(renewal_from_memory)) ->
            printf("brick %d renews the mount\n", b);
            brick[b].relies = true;
            renewed = renewed | BIT(b);
            check_leases()
        }
    :: d_step { brick[b].relies = false; renewed = renewed & ~BIT(b) }
#if RESTARTS
    :: d_step { brick[b].list != brick[b].synced_list -> printf("brick %d syncs\n", b); sync() }
    :: d_step {
            printf("brick %d restarts\n", b);
            brick[b].list = brick[b].synced_list;
            brick[b].relies = LIST_AT(b).since && !WEAK(restart_ends_leases)
        }
#endif
    od
}

proctype Entering(byte k) {
    do
    :: d_step {
            IS_OPEN(k) && list[k].stream > stream &&
            (own_list == k || (since && list[k].since == since)) ->
            printf("the mount enters the stream of list %d\n", k);
            if
            :: list[k].since != since ->
                assert(!since || was_suspected); // it loses nothing without cause
                renewed = 0;
                leases_since =
                    (since && WEAK(leases_outlive_since) -> leases_since : list[k].since)
            :: else
            fi;
            own_list = 0;
            stream = list[k].stream;
            since = list[k].since;
            check_leases()
        }
    od
}

init {
    byte b, k;
    atomic {
        c_code { WEAKNESSES(READ) };
        list[0].stream = 1;
        list[0].bricks = 7;
#if !JOINING
        list[0].since = 1; stream = 1; since = 1; leases_since = 1;
#endif
        run Openers();
        for (b : 0 .. 2) { run Renewals(b) }
        for (k : 1 .. OPENS) {
            run Entering(k);
            for (b : 0 .. 2) { run Delivery(b, k) }
        }
    }
}
