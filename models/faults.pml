// What bricks do by themselves, and what befalls them.

// What is committed comes from a fellow, and no fence keeps it out.
inline pull(b) {
    d_step {
        RUN(brick[b].held) < committed ->
        printf("brick %d pulls a block\n", b);
        take_block(b, RUN(brick[b].held) + 1)
    }
}

inline flush(b) {
    d_step { printf("brick %d syncs\n", b); sync(b) }
}

inline restart(b) {
    d_step { printf("brick %d restarts\n", b); copy_ledger(brick[b], disk[b]) }
}

// Of two bricks, one may have the only copy of a commit or a vote, and nothing survives its loss.
#define IS_DISPENSABLE(b) \
    (N > 2 || (!IS_SOLE(brick[b].sole_turn) && !IS_SOLE(disk[b].sole_turn) && !MAY_BE_SOLE(b) && \
               member[OTHER(b)].durable >= member[b].durable))

// The copy has no blocks, votes or mark, and any earlier fence.
inline restore(b) {
    atomic {
        !restored && IS_DISPENSABLE(b) ->
        do
        :: brick[b].fence > 0 -> brick[b].fence--
        :: break
        od;
        printf("brick %d is put back from a copy with fence %d\n", b, brick[b].fence);
        restored = true;
        brick[b].doubted = true;
        brick[b].held = 0;
        brick[b].owner = 0;
        brick[b].accepted_ballot = 0;
        brick[b].accepted_end = 0;
        brick[b].accepted_change = false;
        brick[b].sole_turn = 0;
        sync(b)
    }
}

proctype Bricks() {
    bool restored;

    do
    FOR_SOME_MEMBER(pull)
    :: atomic { WEAK(recruit_votes) -> pull(RECRUIT) }
#if RESTARTS
    FOR_SOME_MEMBER(flush)
    FOR_SOME_MEMBER(restart)
#endif
#if DOUBT
    :: restore(0) // the members are alike
#endif
#if DOUBT && N == 2
    :: restore(1) // but for an inherited mark
#endif
    od
}
