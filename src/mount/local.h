// A directory that the mount opens itself: it finds out what is there, and then runs the brick.
// No call here waits for the disk.
#pragma once

#include "host/mesh.h"
#include "host/switchboard.h"
#include "mount/errand.h"
#include "net/worker.h"

typedef enum LocalState {
    LOCAL_SHUT, // it is looked at again and again, in case its disk comes
    LOCAL_OPENING,
    LOCAL_OPEN,
    LOCAL_FAILED, // its disk has failed, and is left alone until it has been mounted anew
} LocalState;

typedef struct LocalConfig {
    Reactor *reactor;
    Switchboard *board;
    Trust trust;
    const char *mount_point;
    Nanos claim_timeout;
    void (*changed)(void *context); // anything in the first part of the Local; it may not free it
    void *context;
} LocalConfig;

typedef struct Local {
    LocalState state;
    bool answered; // `presence` is what is there
    Presence presence;
    char *real_path;
    bool formatting;
    char *holder; // set if the last try to open it found it in use

    LocalConfig config;
    ErrandPlace place;
    Worker *worker;
    Timed timed;
    Nanos look_at;
    uint64_t mount_id;
    bool is_closing;
    HostedBrick *hosted;
    Mesh *mesh;
    Port *port; // while it is open or has failed
} Local;

Local *local_new(const LocalConfig *config, const char *path);
// Begins to let the directory go for good. Free it only once it is closed.
void local_close(Local *local);
bool local_is_closed(const Local *local);
void local_free(Local *local);

// Forgets the presence, unless the brick is at work.
void local_look_again(Local *local);
// The outcome of each of these two comes as a new presence.
void local_format(Local *local, const FormatOrder *order);
void local_open(Local *local);
void local_shut(Local *local);
// The brick has said that it has left service.
void local_note_failure(Local *local);

// Both do nothing unless it has been opened.
void local_seat(Local *local, BrickNumber number);
void local_set_book(Local *local, const AddressBook *book);
