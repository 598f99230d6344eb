#include "mount/remote.h"

#define JOIN_RETRY_INTERVAL (50 * MILLISECOND)
// Shows the brick that this mount is alive also while it has nothing else to say.
#define JOIN_RENEWAL_INTERVAL (500 * MILLISECOND)
// A mount that has just been unmounted, or killed, takes a moment to show it.
#define DYING_TIME (500 * MILLISECOND)

static void forget_link(Remote *remote)
{
    remote->state = REMOTE_DIALLING;
    remote->link = NULL;
    remote->formatting = remote->busy = remote->holder_is_alive = false;
    remote->retry_at = NEVER;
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

static bool take_refusal(Remote *remote, const Message *message)
{
    if (!remote->join || !tenant_decode(message->payload, &remote->holder))
        return false;
    Nanos now = remote->reactor->clock.steady;
    if (!remote->busy)
        remote->busy_since = now;
    remote->busy = true;
    Nanos heard_at = now - (Nanos)remote->holder.silent_nanos;
    remote->holder_is_alive =
        !remote->holder.draining && heard_at > remote->busy_since + DYING_TIME;
    remote->retry_at = now + JOIN_RETRY_INTERVAL;
    return true;
}

// False if it is out of turn or makes no sense.
static bool take_greeting(Remote *remote, const Message *message)
{
    if (message->type == MESSAGE_BUSY)
        return take_refusal(remote, message);
    if (message->type == MESSAGE_JOINED && remote->join) {
        remote->state = REMOTE_JOINED;
        remote->retry_at = remote->reactor->clock.steady + JOIN_RENEWAL_INTERVAL;
        remote->busy = remote->holder_is_alive = false;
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
    if (remote->state == REMOTE_JOINED) {
        if (message->type != MESSAGE_JOINED)
            remote->events.received(remote->events.context, remote, message);
    } else if (take_greeting(remote, message)) {
        remote->events.changed(remote->events.context, remote);
    } else {
        dialer_hang_up(remote->dialer);
        on_closed(remote, link, LINK_INCOMPATIBLE, "its greeting makes no sense");
    }
}

static Nanos deadline(void *context)
{
    return ((const Remote *)context)->retry_at;
}

static void send_join(void *context)
{
    Remote *remote = context;
    remote->retry_at = remote->state == REMOTE_JOINED
                           ? remote->reactor->clock.steady + JOIN_RENEWAL_INTERVAL
                           : NEVER;
    link_send(remote->link, &(Message){.type = MESSAGE_JOIN, .payload = remote->join});
}

Remote *remote_new(LinkConfig config, const Address *address, RemoteEvents events)
{
    Remote *remote = g_new(Remote, 1);
    *remote = (Remote){.reactor = config.reactor,
                       .events = events,
                       .retry = {deadline, send_join, remote},
                       .retry_at = NEVER};
    config.events = (LinkEvents){on_opened, on_received, on_closed, remote};
    remote->dialer = dialer_new(&config, address);
    reactor_add(remote->reactor, &remote->retry);
    return remote;
}

void remote_free(Remote *remote)
{
    reactor_remove(remote->reactor, &remote->retry);
    dialer_free(remote->dialer);
    g_bytes_unref(remote->join);
    g_free(remote->cause);
    g_free(remote);
}

void remote_format(Remote *remote, const Identity *identity)
{
    remote->formatting = true;
    Presence wanted = {.probe = {.finding = FOUND_BRICK, .identity = *identity}};
    link_send_greeting(remote->link, MESSAGE_FORMAT, presence_encode(wanted));
}

void remote_join(Remote *remote, const Join *join)
{
    g_autoptr(GBytes) before = g_steal_pointer(&remote->join);
    remote->join = join_encode(join);
    if (!before || !g_bytes_equal(before, remote->join))
        send_join(remote);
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
