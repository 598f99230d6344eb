// One place where a brick may be: a directory or a daemon, behind one face.
#pragma once

#include "mount/local.h"
#include "mount/remote.h"

typedef struct Site Site;

typedef struct SiteConfig {
    LocalConfig local; // its `changed` serves for daemons too
    LinkConfig link;
    // From a daemon; what a directory says goes by the switchboard.
    void (*received)(void *context, const Site *site, const Message *message);
} SiteConfig;

struct Site {
    const SiteConfig *config;
    char *address;
    bool is_named;  // by a person; or else only by the bricks' address book
    Remote *remote; // one of these two is NULL
    Local *local;

    // The roster's verdict: a number, or else a refusal.
    BrickNumber number;
    Uuid id;       // that goes with the number
    char *refusal; // the cause and the cure, worded to follow "brick ADDRESS "

    Uuid asked_for_pledge; // to this volume, while it was empty

    // As the volume last told the log and the core.
    bool was_linked;
    char *logged_refusal;
};

// `address` is from brick_name_parse. `config` outlives the site.
Site *site_new(const SiteConfig *config, const char *address);
// Begins to let it go. Free it only once it is closed, which a hung disk puts off.
void site_close(Site *site);
bool site_is_closed(const Site *site);
void site_free(Site *site);

// NULL while nothing answers there, and then site_describe_silence says why. The caller frees that.
const Presence *site_presence(const Site *site);
char *site_describe_silence(const Site *site);
// NULL unless a brick is there.
const Identity *site_identity(const Site *site);

bool site_is_on_first_try(const Site *site);
bool site_may_yet_answer(const Site *site);
bool site_is_formatting(const Site *site);
bool site_is_joining(const Site *site); // it has been asked in, and has not come yet
bool site_is_linked(const Site *site);

// Forgets what is there, unless it is in use, and finds out afresh.
void site_look_again(Site *site);
// False if it cannot be asked just now. The outcome comes as a new presence.
bool site_format(Site *site, const FormatOrder *order);
// Brings the brick into use, or tells it what has changed.
void site_engage(Site *site, const Join *join);
void site_disengage(Site *site);
