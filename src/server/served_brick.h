// The directory that a brick daemon serves: empty at first, perhaps, and a brick once a mount has
// made it one.
#pragma once

#include "host/formatting.h"
#include "host/hosted_brick.h"
#include "host/mesh.h"
#include "server/guests.h"

typedef struct ServedBrick {
    Reactor *reactor;
    const char *path;
    Trust trust;
    uint64_t heal_rate;
    Links links; // what the brick sends with
    // Its members or its book have changed. `presence` and `mesh` know by then.
    void (*changed)(void *context);
    void *context;
    Presence presence;
    Guests guests;
    int marker;          // shows other daemons that the directory is served, even while it is empty
    HostedBrick *hosted; // NULL, like `mesh`, until it is a brick
    Mesh *mesh;
} ServedBrick;

// Looks at the directory, and opens it if it is a brick. Does nothing once it has.
// On failure `presence` says the same as the error.
bool served_brick_refresh(ServedBrick *served, GError **error);
// Does nothing unless it is still empty.
bool served_brick_format(ServedBrick *served, const FormatOrder *order, GError **error);
// A guest has come, or has brought another book.
void served_brick_receive_guest(ServedBrick *served, Guest *guest, void *caller,
                                const AddressBook *book);
// Its link has ended.
void served_brick_lose_guest(ServedBrick *served, Guest *guest);
// Fails if another daemon serves the directory.
bool served_brick_mark(ServedBrick *served, GError **error);
void served_brick_close(ServedBrick *served);
