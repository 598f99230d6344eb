// The size of the model, and its sets. Bricks and blocks are bits.

#ifndef N
#define N 3 // members of the stream, 1 to 4
#endif
#ifndef C
#define C ((N + 1) / 2) // bricks that make a commit; the least that the product allows
#endif
#ifndef BLOCKS
#define BLOCKS 1 // that the mount sends, 1 or 2
#endif
#ifndef SEALERS
#define SEALERS 2 // attempts to seal, 0 to 3
#endif
#ifndef TURNS
#define TURNS 0 // times that the sole mark may be set or cleared
#endif
// These add to the model when they are defined:
//   RESTARTS  a brick restarts at any time, and loses what it has not synced
//   OPENING   the stream has yet to be opened, and a rival mount tries too
//   CHANGE    the mount may seal its own stream, to change the members
//   DOUBT     once, a brick is put back from an old copy, and knows it

#define WEAKNESSES(X) \
    X(commit_from_memory) X(fence_in_memory) X(write_past_fence) X(apply_on_accept) \
    X(accepted_end_ignored) X(alone_before_mark) X(mark_before_caught_up) \
    X(other_counts_before_clearing) X(sole_from_greeting) X(recruit_votes) \
    X(accepted_change_ignored) X(clean_end_after_proposal) X(doubted_votes) \
    X(vouch_without_witnesses) X(vouch_before_caught_up) X(vouch_without_turn) \
    X(one_fence_round) X(doubt_not_in_accepted) X(doubted_opens_at_once) X(owner_in_memory)
#include "common.pml"

// The last block of the gapless run in a set.
#define RUN(blocks) (HAS(blocks, 0) + ((blocks) == 3))

#define MEMBERS (BIT(N) - 1)
#define OTHER(b) ((b + 1) % N) // of two

// In a `do`, this stands for the choices step(0), step(1), ...
#if N == 1
#define FOR_SOME_MEMBER(step) :: step(0)
#elif N == 2
#define FOR_SOME_MEMBER(step) :: step(0) :: step(1)
#elif N == 3
#define FOR_SOME_MEMBER(step) :: step(0) :: step(1) :: step(2)
#elif N == 4
#define FOR_SOME_MEMBER(step) :: step(0) :: step(1) :: step(2) :: step(3)
#else
#error N must be 1 to 4
#endif
