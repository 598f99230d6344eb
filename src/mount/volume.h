// The bricks of a mount: directories, which it opens itself, and daemons, which it dials.
#pragma once

#include "mount/roster.h"
#include "options/options.h"

// All of it must outlive the volume.
typedef struct VolumeConfig {
    Reactor *reactor;
    char *const *addresses;
    const char *mount_point;
    const Options *options;
    Trust trust;
    uint64_t token;
} VolumeConfig;

typedef struct Volume {
    VolumeConfig config;
    SiteConfig site_config;
    Roster roster;
    char description[MAX_SENTENCE_BYTES]; // of the mount, for bricks and other mounts to show
    AddressBook book;
    GPtrArray *closing; // sites
    Switchboard *board;
    Timed review;
    bool needs_review;
    const Site *applicant; // it is about to become the recruit, so its link is kept
    bool is_open;          // each member that turns up is brought into use
    bool is_serving;
    PeerEvents mount;
    Port *port; // the mount's
} Volume;

// volume.c
Volume *volume_new(const VolumeConfig *config);
// Once volume_close has succeeded.
void volume_free(Volume *volume);
// Connects the mount's core, and returns what it sends with.
Links volume_attach(Volume *volume, PeerEvents mount);
void volume_detach(Volume *volume);
BrickSet volume_reachable(const Volume *volume);
// How long a brick is waited for when the rest would do.
Nanos volume_patience(const Volume *volume);
// Call after changing the roster. Numbers lead to the right bricks at once; the rest follows soon.
void volume_rejudge(Volume *volume);
Site *volume_add_site(Volume *volume, const char *address, bool is_named);
void volume_drop_site(Volume *volume, Site *site);

// whereabouts.c
// Brings the book up to date, and looks for added members that SOURCE lacks.
void volume_review_whereabouts(Volume *volume);
// The SOURCE that names the present members. The caller frees it.
char *volume_source(const Volume *volume);
bool volume_source_is_outdated(const Volume *volume);

// discovery.c
// Waits until it can tell which volume is meant. Changes nothing, but for finishing the bricks of
// one that is half made.
bool volume_find(Volume *volume, GError **error);
// Makes the volume if it is new. With *was_beaten another mount was first: find that one's volume.
bool volume_make(Volume *volume, bool *was_beaten, GError **error);
// Takes the volume's bricks, and starts them.
bool volume_open(Volume *volume, GError **error);
// Lets all bricks go. False if a disk hangs: its threads then still use the volume and the reactor.
bool volume_close(Volume *volume);
