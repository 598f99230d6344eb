#include "rig.h"

#include "net/endpoint.h"

#include <glib/gstdio.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE (40 * SECOND)

Rig rig;

static void run_hook(End *end, Event event)
{
    if (end->hook)
        end->hook(end, event);
}

static void on_opened(void *context, Link *link)
{
    End *end = context;
    end->link = link;
    end->opens++;
    run_hook(end, EVENT_OPENED);
}

static void on_received(void *context, Link *link, const Message *message)
{
    End *end = context;
    g_assert(link == end->link);
    g_ptr_array_add(end->messages, message_copy(message));
    run_hook(end, EVENT_RECEIVED);
}

static void on_closed(void *context, Link *link G_GNUC_UNUSED, LinkEnd how, const char *cause)
{
    End *end = context;
    end->closes++;
    end->end = how;
    if (end->dialer)
        end->link = NULL;
    run_hook(end, EVENT_CLOSED);
    g_strlcpy(end->cause, cause, sizeof end->cause);
}

static void on_accepted(void *context, int socket)
{
    End *end = context;
    end_drop(end);
    end->link = link_accept(&end->config, socket);
}

static void end_set_up(End *end)
{
    *end = (End){.config = {.reactor = rig.reactor,
                            .silence = 2 * PATIENCE,
                            .queue_bytes = 256 * MIB,
                            .events = {on_opened, on_received, on_closed, end}},
                 .messages = g_ptr_array_new_with_free_func((GDestroyNotify)message_free)};
}

void end_drop(End *end)
{
    if (end->dialer)
        dialer_free(end->dialer);
    else if (end->link)
        link_free(end->link);
    end->dialer = NULL;
    end->link = NULL;
}

static void end_tear_down(End *end)
{
    end_drop(end);
    g_clear_pointer(&end->acceptor, acceptor_free);
    g_ptr_array_unref(end->messages);
}

static Key *new_key(void)
{
    ck_assert(key_generate("key", NULL));
    Key *key = key_load("key", NULL);
    ck_assert(key && unlink("key") == 0);
    return key;
}

void rig_set_up(void)
{
    rig = (Rig){.reactor = reactor_new(), .directory = g_strdup("/tmp/mwfs-link-XXXXXX")};
    ck_assert(g_mkdtemp(rig.directory) && chdir(rig.directory) == 0);
    rig.key = new_key();
    rig.other_key = new_key();
    end_set_up(&rig.client);
    end_set_up(&rig.server);
}

void rig_tear_down(void)
{
    end_tear_down(&rig.client);
    end_tear_down(&rig.server);
    ck_assert_uint_eq(rig.reactor->parts->len, 0);
    reactor_free(rig.reactor);
    key_free(rig.key);
    key_free(rig.other_key);
    g_autoptr(GDir) files = g_dir_open(rig.directory, 0, NULL);
    for (const char *name; (name = g_dir_read_name(files));)
        unlink(name);
    rmdir(rig.directory);
    g_free(rig.directory);
    rig = (Rig){0};
}

Nanos rig_now(void)
{
    clock_refresh(&rig.reactor->clock);
    return rig.reactor->clock.steady;
}

static bool is_second_call(void *context)
{
    unsigned *calls = context;
    return ++*calls == 2;
}

static void on_wake(struct ev_loop *loop G_GNUC_UNUSED, ev_timer *watcher G_GNUC_UNUSED,
                    int events G_GNUC_UNUSED)
{
}

void rig_step(Nanos began_at, const char *condition)
{
    if (rig_now() - began_at > PATIENCE)
        ck_abort_msg("never true: %s; client: '%s'; server: '%s'", condition, rig.client.cause,
                     rig.server.cause);
    // The condition may be about something that the loop does not watch.
    ev_timer wake;
    ev_timer_init(&wake, on_wake, 0.005, 0);
    ev_timer_start(rig.reactor->loop, &wake);
    reactor_run_until(rig.reactor, is_second_call, &(unsigned){0});
    ev_timer_stop(rig.reactor->loop, &wake);
}

static unsigned free_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert(bind(fd, (struct sockaddr *)&address, size) == 0 &&
              getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    close(fd);
    return ntohs(address.sin_port);
}

Address rig_address(const char *host)
{
    g_autofree char *text = g_str_equal(host, "unix")
                                ? g_strdup_printf("unix:%s/socket", rig.directory)
                                : g_strdup_printf("%s:%u", host, free_port());
    Address address;
    ck_assert(address_parse(text, &address, NULL));
    return address;
}

void rig_listen(const Address *address)
{
    GError *error = NULL;
    rig.server.acceptor = acceptor_new(rig.reactor, address, on_accepted, &rig.server, &error);
    if (error)
        ck_abort_msg("%s", error->message);
}

void rig_dial(const Address *address)
{
    rig.client.dialer = dialer_new(&rig.client.config, address);
}

Address rig_connect(const char *host, const Key *key)
{
    Address address = rig_address(host);
    rig.client.config.key = rig.server.config.key = key;
    rig_listen(&address);
    rig_dial(&address);
    RUN_UNTIL(rig.client.opens == 1 && rig.server.opens == 1);
    return address;
}

const Message *end_message(const End *end, unsigned index)
{
    g_assert(index < end->messages->len);
    return end->messages->pdata[index];
}

void assert_ends(End *end, LinkEnd expected, const char *words)
{
    RUN_UNTIL(end->closes > 0);
    ck_assert_msg(strstr(end->cause, words), "'%s' lacks '%s'", end->cause, words);
    ck_assert_int_eq(end->end, expected);
}
