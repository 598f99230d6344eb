// A brick's memory and disk (src/wire/ledger.h), and the replies that make a quorum.
//
// A brick that knows the end is left out. It answers only with that end and the members that follow
// it, which for the vote is the same as silence.

typedef Ledger {
    byte held; // blocks
    byte owner;
    byte fence;
    byte accepted_ballot;
    byte accepted_end;
    bool accepted_change;
    byte sole_turn;
    bool doubted
}

#define RECRUIT N
Ledger brick[N + 1];
Ledger disk[N + 1];

#define IS_SOLE(turn) ((turn) % 2 == 1)
// Weakened, a fenced brick still serves the old mount.
#define IS_LIVE(b) (brick[b].fence == 0 || WEAK(write_past_fence))

inline copy_ledger(to, from) {
    to.held = from.held;
    to.owner = from.owner;
    to.fence = from.fence;
    to.accepted_ballot = from.accepted_ballot;
    to.accepted_end = from.accepted_end;
    to.accepted_change = from.accepted_change;
    to.sole_turn = from.sole_turn;
    to.doubted = from.doubted
}

inline sync(b) {
    copy_ledger(disk[b], brick[b])
}

// With no restarts, what is not yet synced would only add states.
inline leave_unsynced(b) {
#if RESTARTS
    skip
#else
    sync(b)
#endif
}

inline take_block(b, number) {
    brick[b].held = brick[b].held | BIT(number - 1);
    leave_unsynced(b)
}

// The bricks that have answered a round, and what they said of themselves.
typedef Replies {
    byte from;
    byte doubted;
    byte sole
}

inline note_reply(replies, number, b) {
    replies.from = replies.from | BIT(number);
    replies.doubted = replies.doubted | (brick[b].doubted << number);
    replies.sole = replies.sole | (IS_SOLE(brick[b].sole_turn) << number)
}

inline forget_replies(replies) {
    replies.from = 0;
    replies.doubted = 0;
    replies.sole = 0
}

// is_quorum in src/replica/members.c. Weakened, an old copy counts like any other brick.
#define TRUSTED(set, replies) ((set) & ~(WEAK(doubted_votes) -> 0 : replies.doubted))
#define IS_TRUSTED_QUORUM(set, replies) \
    (SIZE(TRUSTED(set, replies)) > N / 2 || (TRUSTED(set, replies) & replies.sole) != 0)
#define IS_QUORUM(set, replies) (IS_TRUSTED_QUORUM(set, replies) || (set) == MEMBERS)
