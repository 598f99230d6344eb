// Keeping the volume's links: which address is which member, and what the mount sends through.
#include "mount/volume.h"

#include "base/log.h"
#include "mount/source.h"

#include <unistd.h>

#define SHORTEST_SILENCE SECOND

static unsigned index_of(const Volume *volume, const Remote *remote)
{
    unsigned index = 0;
    while (volume->remotes[index] != remote)
        index++;
    return index;
}

static void describe_members(const Volume *volume, Join *join)
{
    const Roster *roster = &volume->roster;
    for (unsigned i = 0; i < roster->count; i++) {
        const Candidate *candidate = &roster->candidates[i];
        const Remote *remote = volume->remotes[i];
        if (remote && !candidate->refusal)
            g_strlcpy(join->addresses[candidate->probe.identity.number - 1],
                      *remote->presence.advertised ? remote->presence.advertised
                                                   : candidate->address,
                      MAX_ADDRESS_BYTES);
    }
}

void volume_join_all(Volume *volume)
{
    const Roster *roster = &volume->roster;
    g_autofree Join *join = g_new0(Join, 1);
    join->volume = roster->volume.volume;
    join->lease_nanos = (uint64_t)volume->config.options->lease_timeout;
    join->tenant.token = volume->config.token;
    join->tenant.draining = volume->draining;
    g_snprintf(join->tenant.description, sizeof join->tenant.description,
               "process %ld on %s, mounted at %s", (long)getpid(), g_get_host_name(),
               volume->config.mount_point);
    describe_members(volume, join);

    for (unsigned i = 0; i < roster->count; i++) {
        const Candidate *candidate = &roster->candidates[i];
        if (!volume->remotes[i] || candidate->refusal)
            continue;
        if (volume->remotes[i]->state != REMOTE_DIALLING)
            remote_join(volume->remotes[i], join);
        // A directory brick is on the mount's host, so the mount's address is the one that works.
        for (unsigned k = 0; k < MAX_BRICKS; k++)
            if (volume->directories[k].mesh)
                mesh_set_address(volume->directories[k].mesh, candidate->probe.identity.number,
                                 candidate->address);
    }
}

void volume_note_remote(Volume *volume, unsigned index)
{
    Candidate *candidate = &volume->roster.candidates[index];
    const Remote *remote = volume->remotes[index];
    g_clear_pointer(&candidate->refusal, g_free);
    if (remote->state == REMOTE_DIALLING) {
        candidate->probe = (Probe){.finding = FOUND_UNUSABLE};
        candidate->refusal = g_strdup_printf("cannot be reached: %s",
                                             remote->cause ? remote->cause : "it does not answer");
        return;
    }
    candidate->probe = remote->presence.probe;
    if (candidate->probe.finding == FOUND_UNUSABLE)
        candidate->refusal = g_strdup(remote->presence.problem);
}

// Whatever answers at an address is judged afresh each time: its disk may have been swapped.
static void judge_presence(Volume *volume, unsigned index)
{
    Candidate *candidate = &volume->roster.candidates[index];
    g_autofree char *refusal_before = g_strdup(candidate->refusal);
    // A member that has moved to this address leaves its old one.
    const Probe *found = &volume->remotes[index]->presence.probe;
    for (unsigned i = 0; i < volume->roster.count; i++) {
        const Candidate *other = &volume->roster.candidates[i];
        if (volume->remotes[i] && volume->remotes[i]->state == REMOTE_DIALLING && !other->refusal &&
            found->finding == FOUND_BRICK && other->probe.identity.number == found->identity.number)
            volume_note_remote(volume, i);
    }
    volume_note_remote(volume, index);
    roster_judge(&volume->roster, candidate);
    if (!candidate->refusal) {
        volume_join_all(volume);
        return;
    }
    if (volume->is_serving && g_strcmp0(refusal_before, candidate->refusal) != 0)
        log_warning("brick %s %s", candidate->address, candidate->refusal);
    remote_hang_up(volume->remotes[index]);
}

static void on_remote_changed(void *context, Remote *remote)
{
    Volume *volume = context;
    unsigned index = index_of(volume, remote);
    const Candidate *candidate = &volume->roster.candidates[index];
    if (!volume->is_open)
        return;
    if (remote->state == REMOTE_PRESENT && !remote->busy)
        judge_presence(volume, index);
    else if (remote->state == REMOTE_DIALLING && candidate->refusal)
        volume_note_remote(volume, index);
    if (candidate->refusal)
        return;

    Remote **joined = &volume->joined[candidate->probe.identity.number - 1];
    if ((*joined != NULL) == (remote->state == REMOTE_JOINED))
        return;
    *joined = *joined ? NULL : remote;
    if (!*joined && volume->is_serving)
        log_warning("lost the link to brick %s: %s", candidate->address, remote->cause);
    if (volume->mount.links_changed)
        volume->mount.links_changed(volume->mount.context);
}

static void on_remote_message(void *context, Remote *remote, const Message *message)
{
    Volume *volume = context;
    BrickNumber number = volume->roster.candidates[index_of(volume, remote)].probe.identity.number;
    if (volume->mount.received)
        volume->mount.received(volume->mount.context, number, message);
}

Volume *volume_new(const VolumeConfig *config)
{
    Volume *volume = g_new0(Volume, 1);
    volume->config = *config;
    volume->board = switchboard_new(config->reactor);
    for (unsigned i = 0; i < MAX_BRICKS; i++)
        volume->directories[i].lock = -1;

    // All that is queued is in the commit buffer too, so this bound matters only for repeats.
    LinkConfig link = {.reactor = config->reactor,
                       .key = config->trust.key,
                       .silence = MAX(config->options->replica.brick_timeout, SHORTEST_SILENCE),
                       .queue_bytes = 2 * MAX(config->options->wb.commit_buffer_bytes, 16 * MIB)};
    Roster *roster = &volume->roster;
    for (; config->addresses[roster->count]; roster->count++) {
        const char *text = config->addresses[roster->count];
        Address address;
        roster->candidates[roster->count].address = text;
        if (source_is_remote(text) && address_parse(text, &address, NULL))
            volume->remotes[roster->count] = remote_new(
                link, &address, (RemoteEvents){on_remote_changed, on_remote_message, volume});
    }
    return volume;
}

void volume_free(Volume *volume)
{
    for (unsigned i = 0; i < MAX_BRICKS; i++) {
        DirectoryBrick *directory = &volume->directories[i];
        g_clear_pointer(&directory->hosted, hosted_brick_close);
        g_clear_pointer(&directory->mesh, mesh_free);
        g_clear_pointer(&volume->remotes[i], remote_free);
    }
    for (unsigned i = 0; i < MAX_BRICKS; i++)
        if (volume->directories[i].lock >= 0)
            close(volume->directories[i].lock);
    switchboard_free(volume->board);
    roster_clear(&volume->roster);
    g_free(volume);
}

static Link *link_to(const Volume *volume, PeerId peer)
{
    const Remote *remote = peer >= 1 && peer <= MAX_BRICKS ? volume->joined[peer - 1] : NULL;
    return remote ? remote_link(remote) : NULL;
}

static void send_to_remote(void *context, PeerId to, const Message *message)
{
    Link *link = link_to(context, to);
    if (link)
        link_send(link, message);
}

static LinkHealth health_of_remote(void *context, PeerId peer)
{
    return health_of(link_to(context, peer));
}

Links volume_attach(Volume *volume, PeerEvents mount)
{
    volume->mount = mount;
    return switchboard_attach(volume->board, FIRST_MOUNT_PEER, mount,
                              (Links){send_to_remote, volume, health_of_remote});
}

void volume_detach(Volume *volume)
{
    volume->mount = (PeerEvents){0};
    switchboard_detach(volume->board, FIRST_MOUNT_PEER);
}

BrickSet volume_reachable(const Volume *volume)
{
    BrickSet reachable = 0;
    FOR_EACH_BRICK (number, brick_set_all(MAX_BRICKS))
        if (volume->directories[number - 1].hosted || volume->joined[number - 1])
            reachable |= brick_bit(number);
    return reachable;
}

void volume_announce_drain(Volume *volume)
{
    volume->draining = true;
    if (volume->is_open)
        volume_join_all(volume);
}
