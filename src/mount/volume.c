// Keeping the volume's links: which site is which member, and what the mount sends through.
//
// An event at a site only asks for a review, which runs before the loop next sleeps. Whatever
// answers at an address is judged afresh each time: its disk may have been swapped.
#include "mount/volume.h"

#include "base/log.h"

#include <unistd.h>

#define SHORTEST_PATIENCE SECOND

Nanos volume_patience(const Volume *volume)
{
    return MAX(volume->config.options->replica.brick_timeout, SHORTEST_PATIENCE);
}

static void ask_for_review(void *context)
{
    ((Volume *)context)->needs_review = true;
}

void volume_rejudge(Volume *volume)
{
    roster_judge(&volume->roster);
    FOR_EACH_SITE (site, &volume->roster)
        if (site->local)
            local_seat(site->local, site->number);
    ask_for_review(volume);
}

Site *volume_add_site(Volume *volume, const char *address, bool is_named)
{
    Site *site = site_new(&volume->site_config, address);
    site->is_named = is_named;
    g_ptr_array_add(volume->roster.sites, site);
    volume_rejudge(volume);
    return site;
}

void volume_drop_site(Volume *volume, Site *site)
{
    g_ptr_array_remove(volume->roster.sites, site);
    g_ptr_array_add(volume->closing, site);
    site_close(site);
    volume_rejudge(volume);
}

static void engage_members(Volume *volume)
{
    g_autofree Join *join = g_new0(Join, 1);
    join->volume = volume->roster.volume.volume;
    join->token = volume->config.token;
    g_strlcpy(join->description, volume->description, sizeof join->description);
    join->book = volume->book;
    FOR_EACH_SITE (site, &volume->roster) {
        if (site->number != 0)
            site_engage(site, join);
        else if (site != volume->applicant || site_is_linked(site))
            site_disengage(site);
    }
}

// Returns whether its link has come or gone.
static bool note_news(const Volume *volume, Site *site)
{
    bool is_linked = site_is_linked(site);
    bool has_turned = is_linked != site->was_linked;
    site->was_linked = is_linked;
    if (has_turned && !is_linked && site->number != 0 && site->remote && volume->is_serving)
        log_warning("lost the link to brick %s: %s", site->address, site->remote->cause);

    bool has_new_refusal =
        site->refusal && site_presence(site) && g_strcmp0(site->refusal, site->logged_refusal) != 0;
    if (has_new_refusal && volume->is_serving && site->is_named && !volume->applicant)
        log_warning("brick %s %s", site->address, site->refusal);
    if (has_new_refusal || is_linked) {
        g_free(site->logged_refusal);
        site->logged_refusal = g_strdup(site->refusal);
    }
    return has_turned;
}

static Nanos review_deadline(void *context)
{
    return ((const Volume *)context)->needs_review ? 0 : NEVER;
}

static void review(void *context)
{
    Volume *volume = context;
    volume_rejudge(volume);
    volume_review_whereabouts(volume);
    volume->needs_review = false;
    for (guint i = volume->closing->len; i-- > 0;)
        if (site_is_closed(volume->closing->pdata[i]))
            site_free(g_ptr_array_steal_index(volume->closing, i));
    if (!volume->is_open)
        return;

    engage_members(volume);
    bool links_changed = false;
    FOR_EACH_SITE (site, &volume->roster)
        links_changed |= note_news(volume, site);
    if (links_changed && volume->mount.links_changed)
        volume->mount.links_changed(volume->mount.context);
}

static void on_remote_message(void *context, const Site *site, const Message *message)
{
    const Volume *volume = context;
    if (volume->mount.received && site->number != 0)
        volume->mount.received(volume->mount.context, site->number, message);
}

static void on_local_message(void *context, PeerId from, const Message *message)
{
    const Volume *volume = context;
    if (message->type == MESSAGE_FAILED)
        local_note_failure(volume->roster.seats[from - 1]->local);
    volume->mount.received(volume->mount.context, from, message);
}

Volume *volume_new(const VolumeConfig *config)
{
    const Options *options = config->options;
    Volume *volume = g_new0(Volume, 1);
    volume->config = *config;
    g_snprintf(volume->description, sizeof volume->description, "process %ld on %s, mounted at %s",
               (long)getpid(), g_get_host_name(), config->mount_point);
    volume->board = switchboard_new(config->reactor);
    volume->roster.sites = g_ptr_array_new();
    volume->closing = g_ptr_array_new();
    volume->review = (Timed){review_deadline, review, volume};
    reactor_add(config->reactor, &volume->review);
    volume->site_config = (SiteConfig){
        .local = {config->reactor, volume->board, config->trust, config->mount_point,
                  options->replica.timeout, ask_for_review, volume},
        // Only repeats, or the blocks for a brick that has just left service, can come near it.
        .link = {.reactor = config->reactor,
                 .key = config->trust.key,
                 .silence = volume_patience(volume),
                 .queue_bytes = 2 * MAX(options->wb.commit_buffer_bytes, 16 * MIB)},
        .received = on_remote_message,
    };
    for (char *const *address = config->addresses; *address; address++)
        volume_add_site(volume, *address, true);
    return volume;
}

void volume_free(Volume *volume)
{
    reactor_remove(volume->config.reactor, &volume->review);
    switchboard_free(volume->board);
    g_ptr_array_unref(volume->roster.sites);
    g_ptr_array_unref(volume->closing);
    g_free(volume);
}

static Link *link_to(const Volume *volume, PeerId peer)
{
    const Site *site = peer >= 1 && peer <= RECRUIT ? volume->roster.seats[peer - 1] : NULL;
    return site && site->remote ? remote_link(site->remote) : NULL;
}

static void send_to_remote(void *context, PeerId to, const Message *message)
{
    send_if_linked(link_to(context, to), message);
}

static LinkHealth health_of_remote(void *context, PeerId peer)
{
    return health_of(link_to(context, peer));
}

Links volume_attach(Volume *volume, PeerEvents mount)
{
    volume->mount = mount;
    volume->port = port_new(volume->board, (PeerEvents){on_local_message, NULL, volume},
                            (Links){send_to_remote, volume, health_of_remote});
    port_seat(volume->port, FIRST_MOUNT_PEER);
    return port_links(volume->port);
}

void volume_detach(Volume *volume)
{
    volume->mount = (PeerEvents){0};
    g_clear_pointer(&volume->port, port_free);
}

BrickSet volume_reachable(const Volume *volume)
{
    BrickSet reachable = 0;
    FOR_EACH_SITE (site, &volume->roster)
        if (site->number != 0 && site_is_linked(site))
            reachable |= brick_bit(site->number);
    return reachable;
}
