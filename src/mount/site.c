#include "mount/site.h"

static void on_remote_changed(void *context, Remote *remote G_GNUC_UNUSED)
{
    const LocalConfig *config = &((const Site *)context)->config->local;
    config->changed(config->context);
}

static void on_remote_message(void *context, Remote *remote G_GNUC_UNUSED, const Message *message)
{
    const Site *site = context;
    site->config->received(site->config->local.context, site, message);
}

Site *site_new(const SiteConfig *config, const char *address)
{
    Site *site = g_new(Site, 1);
    *site = (Site){.config = config, .address = g_strdup(address)};
    Address parsed;
    if (brick_name_is_address(address) && address_parse(address, &parsed, NULL))
        site->remote = remote_new(config->link, &parsed,
                                  (RemoteEvents){on_remote_changed, on_remote_message, site});
    else
        site->local = local_new(&config->local, address);
    return site;
}

void site_close(Site *site)
{
    g_clear_pointer(&site->remote, remote_free);
    if (site->local)
        local_close(site->local);
}

bool site_is_closed(const Site *site)
{
    return !site->remote && (!site->local || local_is_closed(site->local));
}

void site_free(Site *site)
{
    g_clear_pointer(&site->local, local_free);
    g_free(site->address);
    g_free(site->refusal);
    g_free(site->logged_refusal);
    g_free(site);
}

const Presence *site_presence(const Site *site)
{
    if (site->remote)
        return site->remote->answered ? &site->remote->presence : NULL;
    return site->local->answered ? &site->local->presence : NULL;
}

char *site_describe_silence(const Site *site)
{
    if (site->local)
        return g_strdup("does not answer; check its disk, which may hang");
    return g_strdup_printf("cannot be reached: %s",
                           site->remote->cause ? site->remote->cause : "it does not answer");
}

const Identity *site_identity(const Site *site)
{
    const Presence *presence = site_presence(site);
    return presence && presence->probe.finding == FOUND_BRICK ? &presence->probe.identity : NULL;
}

bool site_is_on_first_try(const Site *site)
{
    return !site_presence(site) && !(site->remote && site->remote->cause);
}

bool site_may_yet_answer(const Site *site)
{
    return !site_presence(site) && !(site->remote && site->remote->incompatible);
}

bool site_is_formatting(const Site *site)
{
    return site->remote ? site->remote->formatting : site->local->formatting;
}

bool site_is_joining(const Site *site)
{
    return site->remote ? site->remote->state == REMOTE_PRESENT && site->remote->join
                        : site->local->state == LOCAL_OPENING;
}

bool site_is_linked(const Site *site)
{
    return site->remote ? site->remote->state == REMOTE_JOINED : site->local->port != NULL;
}

void site_look_again(Site *site)
{
    if (site->local) {
        local_look_again(site->local);
    } else if (!site->remote->join) {
        if (site->remote->state == REMOTE_PRESENT)
            remote_hang_up(site->remote);
        site->remote->answered = false;
        g_clear_pointer(&site->remote->cause, g_free);
    }
}

bool site_format(Site *site, const FormatOrder *order)
{
    if (site->local)
        local_format(site->local, order);
    else if (site->remote->state == REMOTE_PRESENT)
        remote_format(site->remote, order);
    return site_is_formatting(site);
}

void site_engage(Site *site, const Join *join)
{
    if (site->local && site->local->answered) {
        local_open(site->local);
        local_set_book(site->local, &join->book);
    } else if (site->remote && site->remote->state != REMOTE_DIALLING) {
        remote_join(site->remote, join);
    }
}

// A daemon is dialled again shortly: its disk may be swapped meanwhile.
void site_disengage(Site *site)
{
    if (site->local)
        local_shut(site->local);
    else if (site->remote->state != REMOTE_DIALLING)
        remote_hang_up(site->remote);
}
