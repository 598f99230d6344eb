// The one history, as an observer of everything sees it. All the assertions are here.
// A stream has one writer, so two bricks can differ only in where they take it to end.

bool is_open;
byte committed;
byte applied; // the furthest that any brick may have applied
bool end_stands;
byte the_end;
bool members_change; // agreed together with the end

inline check_history() {
    assert(!end_stands || committed <= the_end); // nothing committed is lost
    assert(!end_stands || applied <= the_end)    // no brick applies what the others never will
}

inline note_opened(token) {
    printf("mount %d has the stream\n", token);
    assert(!is_open); // one writer
    is_open = true
}

inline note_applied(through) {
    applied = MAX(applied, through);
    check_history()
}

inline note_next_committed() {
    committed++;
    printf("block %d is committed\n", committed);
    note_applied(committed)
}

// What is committed without the other of two bricks can be mounted without it.
inline note_next_committed_alone(has_mark_on_disk) {
    assert(has_mark_on_disk);
    note_next_committed()
}

// Some mount now takes this for a fact, and tells the bricks.
inline note_end(last, change) {
    printf("the end stands at %d, change %d\n", last, change);
    assert(!end_stands || the_end == last);          // one end
    assert(!end_stands || members_change == change); // one set of members after it
    end_stands = true;
    the_end = last;
    members_change = change;
    note_applied(last)
}
