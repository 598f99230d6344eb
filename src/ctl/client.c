#include "ctl/client.h"

#include "ctl/address.h"
#include "ctl/protocol.h"
#include "options/quantity.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct ControlClient {
    int fd;
    pid_t daemon_pid;
    GString *received;
};

void control_client_free(ControlClient *client)
{
    if (!client)
        return;
    if (client->fd >= 0)
        close(client->fd);
    g_string_free(client->received, TRUE);
    g_free(client);
}

static bool connect_and_check(ControlClient *client, const struct sockaddr_un *address, uid_t owner,
                              GError **error)
{
    // This bounds connect too, which waits while a frozen daemon's backlog is full.
    struct timeval patience = {.tv_sec = CONTROL_PATIENCE / SECOND};
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (client->fd < 0 ||
        setsockopt(client->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
        connect(client->fd, (const struct sockaddr *)address, sizeof *address) != 0 ||
        getsockopt(client->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
        if (errno == EAGAIN)
            return fail(error, ETIMEDOUT,
                        "the daemon takes no connections; if it is stopped, send it SIGCONT");
        return fail_errno(error, "cannot connect to %s", address->sun_path);
    }
    if (peer.uid != owner)
        return fail(error, EPERM, "%s is served by user %u, not by the mount's owner; remove it",
                    address->sun_path, peer.uid);
    client->daemon_pid = peer.pid;
    return true;
}

static ControlClient *connect_to(struct sockaddr_un address, uid_t owner, GError **error)
{
    g_autoptr(ControlClient) client = g_new0(ControlClient, 1);
    client->received = g_string_new(NULL);
    client->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return connect_and_check(client, &address, owner, error) ? g_steal_pointer(&client) : NULL;
}

ControlClient *control_connect(uid_t owner, dev_t device, GError **error)
{
    g_auto(GStrv) directories = control_directories(owner);
    GError *most_telling = NULL;
    for (char **directory = directories; *directory; directory++) {
        g_autoptr(GError) failure = NULL;
        ControlClient *client = connect_to(control_address(*directory, device), owner, &failure);
        if (client) {
            g_clear_error(&most_telling);
            return client;
        }
        if (!most_telling || (most_telling->code == ENOENT && failure->code != ENOENT)) {
            g_clear_error(&most_telling);
            most_telling = g_steal_pointer(&failure);
        }
    }
    g_propagate_error(error, most_telling);
    return NULL;
}

pid_t control_daemon_pid(const ControlClient *client)
{
    return client->daemon_pid;
}

static bool receive_more(ControlClient *client, Nanos patience, GError **error)
{
    struct pollfd readable = {.fd = client->fd, .events = POLLIN};
    int ready = poll(&readable, 1, (int)(patience / MILLISECOND));
    if (ready == 0)
        return fail(
            error, ETIMEDOUT,
            "the daemon (pid %d) has not answered for %s; if it is stopped, send it SIGCONT",
            client->daemon_pid, format_time((uint64_t)patience).text);
    if (ready < 0)
        return errno == EINTR || fail_errno(error, "cannot wait for the daemon");

    char bytes[16 * KIB];
    ssize_t received = recv(client->fd, bytes, sizeof bytes, 0);
    if (received <= 0)
        return fail(error, ECONNRESET, "the daemon (pid %d) ended without an answer; see its log",
                    client->daemon_pid);
    g_string_append_len(client->received, bytes, received);
    // Pulses may go on for ever, so they do not count towards the bound.
    g_string_erase(client->received, 0, (gssize)strspn(client->received->str, " "));
    if (client->received->len > CONTROL_MAX_REPLY_BYTES)
        return fail(error, EPROTO, "the daemon's answer is too long");
    return true;
}

json_t *control_receive(ControlClient *client, Nanos patience, GError **error)
{
    GString *received = client->received;
    const char *newline;
    while (!(newline = memchr(received->str, '\n', received->len))) {
        if (!receive_more(client, patience, error))
            return NULL;
    }
    gssize line_bytes = newline + 1 - received->str;
    g_autoptr(json_t) reply = json_loadb(received->str, (size_t)line_bytes, 0, NULL);
    g_string_erase(received, 0, line_bytes);

    json_t *result = json_object_get(reply, "result");
    const char *refusal = json_get_text(reply, "error", NULL);
    if (json_is_object(result))
        return json_incref(result);
    if (refusal)
        fail(error, EREMOTE, "%s", refusal);
    else
        fail(error, EPROTO, "the daemon's answer makes no sense; use the mwfsctl of its version");
    return NULL;
}

bool control_send(ControlClient *client, const json_t *request, GError **error)
{
    g_autofree char *line = json_to_line(request, JSON_COMPACT);
    // A daemon that has hung up may have said why, so a broken pipe is left for the read to report.
    return send(client->fd, line, strlen(line), MSG_NOSIGNAL) >= 0 || errno == EPIPE ||
           errno == ECONNRESET || fail_errno(error, "cannot write to the daemon");
}

bool control_has_hung_up(const ControlClient *client, Nanos patience)
{
    struct pollfd ended = {.fd = client->fd, .events = POLLRDHUP};
    return poll(&ended, 1, (int)(patience / MILLISECOND)) == 1;
}

json_t *control_ask(ControlClient *client, const char *command, GError **error)
{
    g_autoptr(json_t) request = json_pack("{ss}", "command", command);
    return control_send(client, request, error) ? control_receive(client, CONTROL_PATIENCE, error)
                                                : NULL;
}
