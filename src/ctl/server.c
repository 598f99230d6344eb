// A connection carries one request, and goes READING -> HANDLING or WAITING -> WRITING -> freed.
// The client sets the pace of READING and WRITING, so each has a deadline. A request that is being
// handled belongs to the handler: it outlives its client, and counts against the bounds until it is
// answered. No call here waits for a client.
#include "ctl/server.h"

#include "ctl/json.h"
#include "ctl/listener.h"
#include "ctl/protocol.h"

#include <errno.h>
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

typedef enum RequestState {
    REQUEST_READING,
    REQUEST_HANDLING,
    REQUEST_WAITING, // for the daemon's end
    REQUEST_WRITING,
} RequestState;

struct ControlServer {
    struct ev_loop *loop;
    ControlListener listener;
    Intake intake;
    ControlHandler *handler;
    void *context;
    GQueue requests;
};

struct ControlRequest {
    ControlServer *server;
    GList link;
    RequestState state;
    int fd;
    ev_io ready;
    ev_timer timer;  // the deadline, or the pulse
    GString *buffer; // what has been read, then what is left to write
};

static ev_tstamp seconds_of(Nanos time)
{
    return (ev_tstamp)time / SECOND;
}

static bool must_retry(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static void request_free(ControlRequest *request)
{
    ev_io_stop(request->server->loop, &request->ready);
    ev_timer_stop(request->server->loop, &request->timer);
    g_queue_unlink(&request->server->requests, &request->link);
    close(request->fd);
    g_string_free(request->buffer, TRUE);
    g_free(request);
}

static void enter_state(ControlRequest *request, RequestState state)
{
    struct ev_loop *loop = request->server->loop;
    bool paced_by_client = state == REQUEST_READING || state == REQUEST_WRITING;
    request->state = state;
    ev_io_stop(loop, &request->ready);
    if (paced_by_client) {
        ev_io_set(&request->ready, request->fd, state == REQUEST_READING ? EV_READ : EV_WRITE);
        ev_io_start(loop, &request->ready);
    }
    request->timer.repeat = seconds_of(paced_by_client ? CONTROL_PATIENCE : CONTROL_PULSE);
    ev_timer_again(loop, &request->timer);
}

static void write_some(ControlRequest *request)
{
    GString *buffer = request->buffer;
    ssize_t sent = send(request->fd, buffer->str, buffer->len, MSG_NOSIGNAL);
    if (sent > 0)
        g_string_erase(buffer, 0, sent);
    if (buffer->len == 0 || (sent < 0 && !must_retry()))
        request_free(request);
}

static char *reply_line(const char *key, json_t *value)
{
    g_autoptr(json_t) reply = json_pack("{so}", key, value);
    return json_to_line(reply, JSON_COMPACT);
}

static void answer(ControlRequest *request, const char *key, json_t *value)
{
    g_assert(request->state != REQUEST_WRITING);
    g_autofree char *line = reply_line(key, value);
    g_string_assign(request->buffer, line);
    enter_state(request, REQUEST_WRITING);
    write_some(request);
}

void control_reply(ControlRequest *request, json_t *result)
{
    answer(request, "result", result);
}

void control_refuse(ControlRequest *request, const char *reason)
{
    answer(request, "error", json_printable(reason));
}

static unsigned count_held(const ControlServer *server)
{
    unsigned held = 0;
    for (const GList *link = server->requests.head; link; link = link->next) {
        const ControlRequest *request = link->data;
        held += request->state == REQUEST_HANDLING || request->state == REQUEST_WAITING;
    }
    return held;
}

static void begin_wait(ControlRequest *request)
{
    // Nothing has been sent yet, so a line this short fits whole.
    g_autofree char *line = reply_line("result", json_object());
    if (send(request->fd, line, strlen(line), MSG_NOSIGNAL) == (ssize_t)strlen(line))
        enter_state(request, REQUEST_WAITING);
    else
        request_free(request);
}

static void dispatch(ControlRequest *request, size_t line_bytes)
{
    ControlServer *server = request->server;
    g_autoptr(json_t) message = json_loadb(request->buffer->str, line_bytes, 0, NULL);
    const char *command = json_get_text(message, "command", NULL);
    if (!command) {
        control_refuse(request, "a request is one line of JSON, such as {\"command\":\"status\"}");
    } else if (count_held(server) >= CONTROL_MAX_HELD && !g_str_equal(command, "status")) {
        control_refuse(request, "too many requests are waiting; try again when they are done");
    } else if (g_str_equal(command, "wait")) {
        begin_wait(request);
    } else {
        enter_state(request, REQUEST_HANDLING);
        server->handler(server->context, command, message, request);
    }
}

static void read_some(ControlRequest *request)
{
    GString *buffer = request->buffer;
    char bytes[CONTROL_MAX_REQUEST_BYTES];
    ssize_t received = recv(request->fd, bytes, sizeof bytes - buffer->len, 0);
    if (received <= 0) {
        if (received == 0 || !must_retry())
            request_free(request);
        return;
    }
    g_string_append_len(buffer, bytes, received);
    const char *newline = memchr(buffer->str, '\n', buffer->len);
    if (newline)
        dispatch(request, (size_t)(newline - buffer->str));
    else if (buffer->len == sizeof bytes)
        control_refuse(request, "the request is too long");
}

static void on_ready(struct ev_loop *loop G_GNUC_UNUSED, ev_io *watcher, int events G_GNUC_UNUSED)
{
    ControlRequest *request = watcher->data;
    if (request->state == REQUEST_READING)
        read_some(request);
    else
        write_some(request);
}

// False if the client has gone. Pulses that it does not read must not fill the answer's room.
static bool send_pulse(const ControlRequest *request)
{
    int unread = 0;
    if (ioctl(request->fd, SIOCOUTQ, &unread) == 0 && unread > 0)
        return true;
    return send(request->fd, " ", 1, MSG_NOSIGNAL) == 1 || must_retry();
}

static void on_timer(struct ev_loop *loop G_GNUC_UNUSED, ev_timer *watcher,
                     int events G_GNUC_UNUSED)
{
    ControlRequest *request = watcher->data;
    if (request->state == REQUEST_HANDLING)
        send_pulse(request);
    else if (request->state != REQUEST_WAITING || !send_pulse(request))
        request_free(request);
}

static bool is_owner_or_root(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

static void admit(void *context, int fd)
{
    ControlServer *server = context;
    ControlRequest *request = g_new0(ControlRequest, 1);
    *request = (ControlRequest){
        .server = server, .link.data = request, .fd = fd, .buffer = g_string_new(NULL)};
    ev_init(&request->ready, on_ready);
    ev_init(&request->timer, on_timer);
    request->ready.data = request->timer.data = request;
    g_queue_push_tail_link(&server->requests, &request->link);

    if (!is_owner_or_root(fd))
        control_refuse(request, "only the mount's owner and root may control it");
    else if (server->requests.length > CONTROL_MAX_CONNECTIONS)
        control_refuse(request, "too many connections; try again in a few seconds");
    else
        enter_state(request, REQUEST_READING);
}

ControlServer *control_server_new(struct ev_loop *loop, dev_t device, ControlHandler *handler,
                                  void *context, GError **error)
{
    ControlListener listener;
    if (!control_listener_open(&listener, device, error))
        return NULL;
    ControlServer *server = g_new0(ControlServer, 1);
    *server =
        (ControlServer){.loop = loop, .listener = listener, .handler = handler, .context = context};
    intake_start(&server->intake, loop, listener.fd, admit, server);
    return server;
}

void control_server_free(ControlServer *server, const char *failure, bool lingers)
{
    if (!server)
        return;
    intake_stop(&server->intake);
    control_listener_close(&server->listener);

    g_autofree char *verdict = failure
                                   ? reply_line("error", json_printable(failure))
                                   : reply_line("result", json_pack("{sb}", "lingers", lingers));
    while (!g_queue_is_empty(&server->requests)) {
        ControlRequest *request = g_queue_peek_head(&server->requests);
        g_assert(request->state != REQUEST_HANDLING);
        if (request->state == REQUEST_WAITING)
            send(request->fd, verdict, strlen(verdict), MSG_NOSIGNAL);
        request_free(request);
    }
    g_free(server);
}
