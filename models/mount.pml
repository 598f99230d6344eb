// The stream's own mount: src/replica/{committing,sole,trust,changing}.c. It never learns that it
// is being sealed, and goes on with whichever bricks still listen.

// What it knows of a brick, which is as old as the last reply.
typedef Member {
    byte durable;
    byte asked_turn;
    byte synced_turn
}

Member member[N];
byte joined;     // bricks that have reported in this stream
byte distrusted; // those of them that wait to be vouched for
byte tolerated;  // doubted when the stream was opened on every brick
byte own_ballot; // of the seal that it began itself, to change the members

#define SERVES(b) (HAS(joined, b) && !HAS(distrusted, b))

// Writing.

inline send_block(b, number) {
    d_step {
        number <= BLOCKS && HAS(joined, b) && IS_LIVE(b) && !HAS(brick[b].held, number - 1) ->
        printf("brick %d gets block %d\n", b, number);
        take_block(b, number)
    }
}

// Blocks come in any order, from the mount or along a chain.
inline send_first(b) { send_block(b, 1) }
inline send_second(b) { send_block(b, 2) }

inline hear_progress(b) {
    printf("the mount hears from brick %d\n", b);
    // Weakened, blocks count before they are synced.
    member[b].durable = RUN((WEAK(commit_from_memory) -> brick[b].held : disk[b].held));
    member[b].synced_turn = MAX(member[b].synced_turn, disk[b].sole_turn);
    member[b].asked_turn = MAX(member[b].asked_turn, disk[b].sole_turn);
    if
    :: brick[b].doubted && !HAS(distrusted | tolerated, b) ->
        distrusted = BIT(b);
        doubt_mark = committed
    :: !brick[b].doubted && HAS(distrusted, b) ->
        distrusted = 0;
        doubt_mark = 0;
        witnesses = 0
    :: else -> witnesses = witnesses | (distrusted != 0 -> BIT(b) & ~distrusted : 0)
    fi
}

inline probe(b) {
    d_step { HAS(joined, b) && IS_LIVE(b) -> hear_progress(b) }
}

// CATCH_UP brings in a brick that the stream was opened without, and overrules any rival's claim
// to it. Weakened, the brick reports before its new owner is on disk.
inline catch_up(b) {
    d_step {
        !SERVES(b) && IS_LIVE(b) ->
        printf("brick %d is told to catch up\n", b);
        brick[b].owner = MOUNT;
        if
        :: WEAK(owner_in_memory) -> leave_unsynced(b)
        :: else -> sync(b)
        fi;
        joined = joined | BIT(b);
        hear_progress(b)
    }
}

// Committing. From asking for a brick's mark until its clearing is on disk, the other does not
// count. Weakened, it counts as soon as the clearing is asked for.

#define MAY_BE_SOLE(b) \
    (IS_SOLE(member[b].asked_turn) || \
     (member[b].synced_turn < member[b].asked_turn && !WEAK(other_counts_before_clearing)))
#define HAS_NEXT(b) \
    (b < N && SERVES(b) && member[b % N].durable > committed && !(N == 2 && MAY_BE_SOLE(OTHER(b))))

inline commit() {
    d_step {
        HAS_NEXT(0) + HAS_NEXT(1) + HAS_NEXT(2) + HAS_NEXT(3) >= C -> note_next_committed()
    }
}

// With the other brick out of service. Weakened, it is enough to have asked for the mark.
inline commit_alone(b) {
    d_step {
        HAS_NEXT(b) && IS_SOLE(member[b].asked_turn) &&
        (member[b].synced_turn == member[b].asked_turn || WEAK(alone_before_mark)) ->
        note_next_committed_alone(IS_SOLE(disk[b].sole_turn))
    }
}

// The sole rule. Weakened, a brick is marked though it lacks a committed block.

#define MAY_MARK(b) \
    (!MAY_BE_SOLE(OTHER(b)) && (member[b].durable >= committed || WEAK(mark_before_caught_up)))

inline ask_turn(b) {
    d_step {
        member[0].asked_turn + member[1].asked_turn < TURNS && SERVES(b) &&
        (IS_SOLE(member[b].asked_turn) -> SERVES(OTHER(b)) : MAY_MARK(b)) ->
        printf("the mount asks brick %d for its next turn\n", b);
        member[b].asked_turn++
    }
}

inline take_turn(b, turn) {
    d_step {
        IS_LIVE(b) && turn > brick[b].sole_turn && !(IS_SOLE(turn) && brick[b].doubted) ->
        printf("brick %d takes turn %d\n", b, turn);
        brick[b].sole_turn = turn;
        leave_unsynced(b)
    }
}

inline send_turn(b) { take_turn(b, member[b].asked_turn) }
inline send_turn_late(b) { take_turn(b, member[b].asked_turn - 1) }

// Doubt. Witnesses have answered, unfenced, since the doubt was seen; so no sealer had a quorum.
// The brick is told its turn too, or a late request could mark it. Each can be weakened away.

#define HAS_WITNESSES \
    (SIZE(witnesses) >= (N + 1) / 2 || SIZE(witnesses) == N - 1 || WEAK(vouch_without_witnesses))
#define HAS_CAUGHT_UP(b) (member[b].durable >= doubt_mark || WEAK(vouch_before_caught_up))

inline vouch(b) {
    d_step {
        brick[b].doubted && IS_LIVE(b) &&
        (HAS(tolerated, b) || (HAS(distrusted, b) && HAS_WITNESSES && HAS_CAUGHT_UP(b))) ->
        printf("brick %d is vouched for\n", b);
        brick[b].doubted = false;
        brick[b].owner = MOUNT; // each VOUCH follows a CATCH_UP
        if
        :: WEAK(vouch_without_turn)
        :: else -> brick[b].sole_turn = MAX(brick[b].sole_turn, member[b].asked_turn)
        fi;
        leave_unsynced(b)
    }
}

// Ending. No sealer can find fewer blocks than are committed, or more than were sent, so with all
// committed there is no vote.

inline end_cleanly() {
    d_step { committed == BLOCKS -> note_end(BLOCKS, false) }
}

inline enter_stream() {
    tolerated = (IS_TRUSTED_QUORUM(opened.from, opened) -> 0 : opened.doubted);
    joined = (opened.from & ~opened.doubted) | tolerated;
    member[0].asked_turn = HAS(opened.sole, 0);
    member[0].synced_turn = HAS(opened.sole, 0);
    forget_replies(opened)
}

proctype Mount() {
    byte witnesses, doubt_mark;
#if OPENING
    byte token = MOUNT, known_doubted;
    Replies opened;

    open_stream();
    atomic { enter_stream() };
#else
    joined = MEMBERS;
#endif

    do
    FOR_SOME_MEMBER(send_first)
    FOR_SOME_MEMBER(send_second)
    FOR_SOME_MEMBER(probe)
    :: commit()
#if OPENING
    FOR_SOME_MEMBER(catch_up)
#endif
#if N == 2
    FOR_SOME_MEMBER(commit_alone)
    FOR_SOME_MEMBER(ask_turn)
    FOR_SOME_MEMBER(send_turn)
    FOR_SOME_MEMBER(send_turn_late)
#endif
#if DOUBT
    FOR_SOME_MEMBER(vouch)
#endif
#if CHANGE
    :: atomic { end_cleanly(); break }
    :: atomic { select (own_ballot : 1 .. SEALERS); break }
#endif
    od;

    // Weakened, it ends without a vote though its proposal may have been accepted.
    WEAK(clean_end_after_proposal) -> end_cleanly()
}
