// Three mounts pass the turn round, in two streams: src/replica/turn.c.
//
// A note that has been sent may arrive at any later time, any number of times, or never. Mount 0
// has opened the first stream, and mount 1 opens the second whenever it likes.

#ifndef PASSES
#define PASSES 3
#endif
#ifndef BLOCKS
#define BLOCKS 3
#endif

#define WEAKNESSES(X) X(turn_not_numbered) X(turn_of_old_stream) X(turn_without_last_block)
#include "common.pml"

typedef Turn {
    bit stream;
    byte number;
    byte last // block
}

Turn turn[3]; // as each mount last had it
bool holds[3];
Turn note[PASSES];
byte addressee[PASSES];
byte passes;
byte blocks[2]; // of each stream

inline pass_to(other) {
    d_step {
        holds[m] && passes < PASSES ->
        printf("mount %d passes the turn to %d\n", m, other);
        holds[m] = false;
        turn[m].number++;
        note[passes].stream = turn[m].stream;
        note[passes].number = turn[m].number;
        note[passes].last = (WEAK(turn_without_last_block) -> 0 : turn[m].last);
        addressee[passes] = other;
        passes++
    }
}

proctype Mount(byte m) {
    do
    :: d_step {
            holds[m] && blocks[0] + blocks[1] < BLOCKS ->
            turn[m].last++;
            printf("mount %d sends block %d of stream %d\n", m, turn[m].last, turn[m].stream);
            blocks[turn[m].stream]++;
            assert(turn[m].last == blocks[turn[m].stream]) // no number is used twice, or left out
        }
    :: pass_to((m + 1) % 3)
    :: pass_to((m + 2) % 3)
    :: d_step {
            !turn[m].stream && (m == 1 || turn[1].stream) ->
            printf("mount %d enters stream 1\n", m);
            turn[m].stream = 1;
            turn[m].number = 0;
            turn[m].last = 0;
            holds[m] = m == 1
        }
    od
}

#define TAKER addressee[n]

proctype Note(byte n) {
    do
    :: d_step {
            n < passes && !holds[TAKER] && note[n].last >= turn[TAKER].last &&
            (note[n].stream == turn[TAKER].stream || WEAK(turn_of_old_stream)) &&
            (note[n].number > turn[TAKER].number || WEAK(turn_not_numbered)) ->
            printf("mount %d takes the turn from note %d\n", TAKER, n);
            holds[TAKER] = true;
            turn[TAKER].number = note[n].number;
            turn[TAKER].last = note[n].last
        }
    od
}

init {
    byte k;
    atomic {
        c_code { WEAKNESSES(READ) };
        holds[0] = true;
        for (k : 0 .. 2) { run Mount(k) }
        for (k : 0 .. PASSES - 1) { run Note(k) }
    }
}
