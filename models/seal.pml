// One attempt to seal the stream: src/replica/seal.c, and the acceptor in src/brick/streams.c.
// A refused sealer just stops: its next attempt is another sealer, with a higher ballot.

inline raise_fence(b) {
    printf("ballot %d fences brick %d\n", ballot, b);
    brick[b].fence = ballot;
    sync(b);
    // Weakened, the reply does not wait for the fence to be on disk.
    disk[b].fence = (WEAK(fence_in_memory) -> 0 : ballot)
}

inline fence_first(b) {
    d_step {
        !HAS(fenced.from, b) && ballot >= brick[b].fence && !WEAK(one_fence_round) ->
        raise_fence(b);
        note_reply(fenced, b, b)
    }
}

// Brick `b` answers as member `number`. The two differ only when the recruit votes.
inline fence_as(number, b) {
    d_step {
        !HAS(fenced.from, number) && ballot >= brick[b].fence ->
        raise_fence(b);
        note_reply(fenced, number, b);
        listed = listed | brick[b].held;
        // Weakened, the sealer goes by its own findings, for the end or for the members.
        if
        :: brick[b].accepted_ballot > best_ballot && !WEAK(accepted_end_ignored) ->
            best_ballot = brick[b].accepted_ballot;
            last = brick[b].accepted_end;
            change = brick[b].accepted_change && !WEAK(accepted_change_ignored)
        :: else
        fi
    }
}

inline fence_member(b) { fence_as(b, b) }

// Weakened, the sealer believes a mark that it saw before the fence.
inline greet(b) {
    d_step {
        WEAK(sole_from_greeting) && IS_SOLE(brick[b].sole_turn) ->
        fenced.sole = fenced.sole | BIT(b)
    }
}

inline choose_end() {
    if
    :: best_ballot == 0 ->
        last = RUN(listed);
        change = ballot == own_ballot && last == BLOCKS
    :: else
    fi;
    listed = 0;
    best_ballot = 0
}

// A FETCH, or a FENCE that was sent twice, gives a brick back the fence that it forgot.
inline fence_again(b) {
    d_step { HAS(fenced.from, b) && ballot > brick[b].fence -> raise_fence(b) }
}

inline copy_block(b) {
    d_step {
        HAS(fenced.from, b) && brick[b].fence != 0 && ballot >= brick[b].fence &&
        RUN(brick[b].held) < last ->
        printf("ballot %d copies a block to brick %d\n", ballot, b);
        take_block(b, RUN(brick[b].held) + 1)
    }
}

inline accept_as(number, b) {
    d_step {
        HAS(fenced.from & ~accepted, number) && brick[b].fence == ballot &&
        RUN(brick[b].held) >= last ->
        printf("brick %d accepts end %d under ballot %d\n", b, last, ballot);
        brick[b].accepted_ballot = ballot;
        brick[b].accepted_end = last;
        brick[b].accepted_change = change;
        sync(b);
        accepted = accepted | BIT(number);
        // Weakened, the sealer does not hear of a doubt that is newer than the fence.
        fenced.doubted = fenced.doubted | ((brick[b].doubted && !WEAK(doubt_not_in_accepted)) << b);
        // Weakened, the brick does not wait to hear that the end stands.
        if
        :: WEAK(apply_on_accept) -> note_applied(last)
        :: else
        fi
    }
}

inline accept_on_member(b) { accept_as(b, b) }

// Weakened, a new brick that has caught up answers in place of the one that it replaces.
#define RECRUIT_VOTES (WEAK(recruit_votes) && RUN(brick[RECRUIT].held) >= committed)

// The value agreed on is the pair (last, change).
proctype Sealer(byte ballot) {
    Replies fenced;
    byte accepted; // bricks
    byte listed;   // blocks
    byte best_ballot, last;
    bool change;

    // Until a quorum is fenced, a brick may forget its fence, be vouched for, and commit what it
    // did not list. So only the lists of a second round count; weakened, those of the first do.
    // Where no brick forgets, the first round would only add states.
#if DOUBT
    do
    FOR_SOME_MEMBER(fence_first)
    :: atomic {
            IS_QUORUM(fenced.from, fenced) || WEAK(one_fence_round) ->
            forget_replies(fenced);
            break
        }
    od;
#endif

    do
    FOR_SOME_MEMBER(greet)
    FOR_SOME_MEMBER(fence_member)
    :: atomic { RECRUIT_VOTES -> fence_as(0, RECRUIT) }
    :: atomic { IS_QUORUM(fenced.from, fenced) -> choose_end(); break }
    od;

    do
#if DOUBT
    FOR_SOME_MEMBER(fence_again)
#endif
    FOR_SOME_MEMBER(copy_block)
    FOR_SOME_MEMBER(accept_on_member)
    :: atomic { RECRUIT_VOTES -> accept_as(0, RECRUIT) }
    :: d_step { IS_QUORUM(accepted, fenced) -> note_end(last, change) }
    od
}
