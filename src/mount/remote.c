#include "mount/remote.h"

static void forget_link(Remote *remote)
{
    remote->state = REMOTE_DIALLING;
    remote->link = NULL;
    remote->formatting = false;
    g_clear_pointer(&remote->join, g_bytes_unref);
}

static void on_closed(void *context, Link *link G_GNUC_UNUSED, LinkEnd end, const char *cause)
{
    Remote *remote = context;
    forget_link(remote);
    remote->answered = false;
    g_free(remote->cause);
    remote->cause = g_strdup(cause);
    remote->incompatible = end == LINK_INCOMPATIBLE;
    remote->events.changed(remote->events.context, remote);
}

static void on_opened(void *context, Link *link)
{
    Remote *remote = context;
    remote->link = link;
    link_send_greeting(link, MESSAGE_INTRODUCE, introduction_encode((Introduction){0}));
}

// A brick that has been joined says so again when its members or its book change.
static bool take_news(Remote *remote, const Message *message)
{
    Uuid id = remote->presence.probe.identity.id;
    return presence_decode(message->payload, &remote->presence) &&
           remote->presence.probe.finding == FOUND_BRICK &&
           uuid_equal(&id, &remote->presence.probe.identity.id);
}

// False if it is out of turn or makes no sense.
static bool take_greeting(Remote *remote, const Message *message)
{
    if (remote->state == REMOTE_JOINED)
        return take_news(remote, message);
    if (message->type == MESSAGE_JOINED && remote->join) {
        remote->state = REMOTE_JOINED;
        return true;
    }
    remote->state = REMOTE_PRESENT;
    remote->formatting = false;
    remote->incompatible = false;
    remote->answered =
        message->type == MESSAGE_PRESENT && presence_decode(message->payload, &remote->presence);
    return remote->answered;
}

static void on_received(void *context, Link *link, const Message *message)
{
    Remote *remote = context;
    if (remote->state == REMOTE_JOINED && message->type != MESSAGE_PRESENT) {
        remote->events.received(remote->events.context, remote, message);
    } else if (take_greeting(remote, message)) {
        remote->events.changed(remote->events.context, remote);
    } else {
        dialer_hang_up(remote->dialer);
        on_closed(remote, link, LINK_INCOMPATIBLE, "its greeting makes no sense");
    }
}

Remote *remote_new(LinkConfig config, const Address *address, RemoteEvents events)
{
    Remote *remote = g_new(Remote, 1);
    *remote = (Remote){.events = events};
    config.events = (LinkEvents){on_opened, on_received, on_closed, remote};
    remote->dialer = dialer_new(&config, address);
    return remote;
}

void remote_free(Remote *remote)
{
    dialer_free(remote->dialer);
    g_bytes_unref(remote->join);
    g_free(remote->cause);
    g_free(remote);
}

void remote_format(Remote *remote, const FormatOrder *order)
{
    remote->formatting = true;
    link_send_greeting(remote->link, MESSAGE_FORMAT, format_order_encode(order));
}

void remote_join(Remote *remote, const Join *join)
{
    g_autoptr(GBytes) before = g_steal_pointer(&remote->join);
    remote->join = join_encode(join);
    if (!before || !g_bytes_equal(before, remote->join))
        link_send(remote->link, &(Message){.type = MESSAGE_JOIN, .payload = remote->join});
}

void remote_hang_up(Remote *remote)
{
    dialer_hang_up(remote->dialer);
    forget_link(remote);
}

Link *remote_link(const Remote *remote)
{
    return remote->state == REMOTE_JOINED ? remote->link : NULL;
}
