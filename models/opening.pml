// Opening the stream: src/replica/opening.c, and on_open in src/brick/streams.c.

#define MOUNT 1
#define RIVAL 2

inline open_on(b) {
    d_step {
        !HAS(opened.from, b) && brick[b].fence == 0 &&
        (brick[b].owner == 0 || brick[b].owner == token) ->
        printf("mount %d opens on brick %d\n", token, b);
        brick[b].owner = token;
        sync(b);
        note_reply(opened, b, b)
    }
}

// A doubted brick may have forgotten a fence or an owner since the others answered. So it counts
// only in a round that began after its doubt was seen. Weakened, the first round does.
#define MAY_OPEN \
    (IS_TRUSTED_QUORUM(opened.from, opened) || \
     (opened.from == MEMBERS && (opened.doubted == known_doubted || WEAK(doubted_opens_at_once))))

inline open_stream() {
    do
    FOR_SOME_MEMBER(open_on)
    :: d_step {
            opened.from == MEMBERS && !MAY_OPEN ->
            known_doubted = opened.doubted;
            forget_replies(opened)
        }
    :: atomic { MAY_OPEN -> known_doubted = 0; note_opened(token); break }
    od
}

// Another mount that found the stream before this one finished. Its winning is the same as the
// mount's, so it need not go on.
proctype Rival() {
    byte token = RIVAL, known_doubted;
    Replies opened;

    open_stream()
}
