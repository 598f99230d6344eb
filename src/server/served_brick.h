// The directory that a brick daemon serves: empty at first, perhaps, and a brick once a mount has
// made it one.
#pragma once

#include "net/hosted_brick.h"
#include "net/mesh.h"
#include "wire/greeting.h"

typedef struct ServedBrick {
    Reactor *reactor;
    const char *path;
    Trust trust;
    uint64_t heal_rate;
    Links links;                            // what the brick sends with
    void (*members_changed)(void *context); // `presence` and `mesh` know them by then
    void *context;
    Presence presence;
    bool has_tenant;
    int marker;          // shows other daemons that the directory is served, even while it is empty
    HostedBrick *hosted; // NULL, like `mesh`, until it is a brick
    Mesh *mesh;
} ServedBrick;

// Looks at the directory, and opens it if it is a brick. Does nothing once it has.
// On failure `presence` says the same as the error.
bool served_brick_refresh(ServedBrick *served, GError **error);
// Makes it a brick if it is still empty.
bool served_brick_format(ServedBrick *served, const Identity *identity, GError **error);
// A mount has joined, and this is its book; or with NULL, it has gone.
void served_brick_note_tenant(ServedBrick *served, const AddressBook *book);
// Fails if another daemon serves the directory.
bool served_brick_mark(ServedBrick *served, GError **error);
void served_brick_close(ServedBrick *served);
