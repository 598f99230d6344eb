// Real sockets, under a device number that no mount has. The test runs the server's loop by hand,
// and whatever blocks runs on a thread beside it. Check's time limit is the deadline of each wait.
#include "check_main.h"

#include "base/path.h"
#include "ctl/address.h"
#include "ctl/client.h"
#include "ctl/mount_table.h"
#include "ctl/protocol.h"
#include "ctl/server.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define UNUSED_MAJOR 4095
#define LARGE_BYTES MIB // more than a socket holds

static struct ev_loop *loop;
static dev_t device;
static ControlServer *server;
static GQueue held; // each "sync"

static void handle(void *context, const char *command, const json_t *arguments G_GNUC_UNUSED,
                   ControlRequest *request)
{
    if (g_str_equal(command, "sync")) {
        g_queue_push_tail(&held, request);
    } else if (g_str_equal(command, "status")) {
        control_reply(request, json_pack("{ss}", "name", context));
    } else if (g_str_equal(command, "large")) {
        g_autofree char *text = g_strnfill(LARGE_BYTES, 'x');
        control_reply(request, json_pack("{ss}", "name", text));
    } else {
        control_refuse(request, "no\n\xff");
    }
}

static ControlServer *new_server(char *name)
{
    g_autoptr(GError) error = NULL;
    ControlServer *made = control_server_new(loop, device, handle, name, &error);
    if (!made)
        ck_abort_msg("%s", error->message);
    return made;
}

static void set_up(void)
{
    loop = ev_loop_new(0);
    device = makedev(UNUSED_MAJOR, getpid());
    server = new_server("first");
}

static void tear_down(void)
{
    while (!g_queue_is_empty(&held))
        control_reply(g_queue_pop_head(&held), json_object());
    control_server_free(server, NULL, false);
    ev_loop_destroy(loop);
}

static void turn(void)
{
    ev_run(loop, EVRUN_NOWAIT);
    g_usleep(200);
}

static ControlClient *new_client(void)
{
    ControlClient *client = control_connect(geteuid(), device, NULL);
    ck_assert_ptr_nonnull(client);
    return client;
}

typedef struct Asking {
    ControlClient *client;
    const char *command;
    json_t *result;
    GError *error;
    atomic_bool done;
} Asking;

static void *ask_on_thread(void *data)
{
    Asking *asking = data;
    asking->result = control_ask(asking->client, asking->command, &asking->error);
    asking->done = true;
    return NULL;
}

static json_t *ask(ControlClient *client, const char *command, GError **error)
{
    Asking asking = {.client = client, .command = command};
    GThread *thread = g_thread_new(NULL, ask_on_thread, &asking);
    while (!asking.done)
        turn();
    g_thread_join(thread);
    if (asking.error)
        g_propagate_error(error, asking.error);
    return asking.result;
}

static void assert_answer(const char *command, const char *expected)
{
    g_autoptr(ControlClient) client = new_client();
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) result = ask(client, command, &error);
    const char *answer = error ? error->message : json_get_text(result, "name", "(none)");
    ck_assert_msg(g_pattern_match_simple(expected, answer), "%.200s", answer);
}

static struct sockaddr_un find_socket(void)
{
    g_auto(GStrv) directories = control_directories(geteuid());
    struct sockaddr_un address = control_address(directories[0], device);
    return access(address.sun_path, F_OK) == 0 ? address : control_address(directories[1], device);
}

static int connect_and_send(const char *text)
{
    struct sockaddr_un address = find_socket();
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    ck_assert_int_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
    return fd;
}

static void await(int fd, short events)
{
    while (poll(&(struct pollfd){.fd = fd, .events = events}, 1, 0) == 0)
        turn();
}

static void assert_hung_up_with(int fd, const char *pattern)
{
    char text[256] = {0};
    await(fd, POLLHUP);
    ck_assert_int_ge(read(fd, text, sizeof text - 1), 0);
    ck_assert_msg(g_pattern_match_simple(pattern, g_strchug(text)), "%s", text);
    close(fd);
}

START_TEST(results_and_refusals_reach_the_client)
{
    assert_answer("status", "first");
    assert_answer("other", "no\\x0a\\xff");
    g_autoptr(ControlClient) client = new_client();
    ck_assert_int_eq(control_daemon_pid(client), getpid());
    g_autoptr(json_t) result = ask(client, "large", NULL);
    ck_assert_uint_eq(strlen(json_get_text(result, "name", "")), LARGE_BYTES);
}
END_TEST

START_TEST(a_held_request_pulses_and_blocks_no_other)
{
    int fd = connect_and_send("{\"command\":");
    assert_answer("status", "first");
    ck_assert_int_eq(write(fd, "\"sync\"}\n", 8), 8);
    await(fd, POLLIN);
    assert_answer("status", "first");
    control_reply(g_queue_pop_head(&held), json_object());
    assert_hung_up_with(fd, "{\"result\":{}}\n");
}
END_TEST

START_TEST(a_request_outlives_its_client)
{
    close(connect_and_send("{\"command\":\"sync\"}\n"));
    while (g_queue_is_empty(&held))
        turn();
    control_refuse(g_queue_pop_head(&held), "too late");
    assert_answer("status", "first");
}
END_TEST

START_TEST(wait_is_answered_again_at_the_end)
{
    const char *failure = _i ? "2 blocks are not committed" : NULL;
    g_autoptr(ControlClient) client = new_client();
    g_autoptr(json_t) registered = ask(client, "wait", NULL);
    ck_assert_ptr_nonnull(registered);
    control_server_free(g_steal_pointer(&server), failure, false);

    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) verdict = control_receive(client, CONTROL_PATIENCE, &error);
    ck_assert_int_eq(verdict == NULL, failure != NULL);
    ck_assert_pstr_eq(error ? error->message : NULL, failure);
}
END_TEST

START_TEST(a_malformed_request_is_refused)
{
    static const char *const lines[] = {"\n", "status\n", "[]\n", "{\"command\":1}\n", "\xff\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        assert_hung_up_with(connect_and_send(lines[i]), "{\"error\":\"a request is one line*}\n");
    g_autofree char *endless = g_strnfill(CONTROL_MAX_REQUEST_BYTES, ' ');
    assert_hung_up_with(connect_and_send(endless), "*too long*");
}
END_TEST

START_TEST(idle_clients_are_bounded_and_then_dropped)
{
    int idle[CONTROL_MAX_CONNECTIONS];
    int deaf = idle[0] = connect_and_send("{\"command\":\"large\"}\n");
    for (size_t i = 1; i < G_N_ELEMENTS(idle); i++)
        idle[i] = connect_and_send("");
    assert_answer("status", "too many connections*");
    for (size_t i = 0; i < G_N_ELEMENTS(idle); i++)
        assert_hung_up_with(idle[i], idle[i] == deaf ? "{\"result\"*x" : "");
    assert_answer("status", "first");
}
END_TEST

START_TEST(held_requests_leave_room_for_status)
{
    while (held.length < CONTROL_MAX_HELD) {
        unsigned before = held.length;
        close(connect_and_send("{\"command\":\"sync\"}\n"));
        while (held.length == before)
            turn();
    }
    assert_answer("sync", "too many requests*");
    assert_answer("status", "first");
}
END_TEST

START_TEST(a_frozen_daemon_is_an_error)
{
    g_autoptr(ControlClient) client = new_client();
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(control_receive(client, MILLISECOND, &error));
    ck_assert_int_eq(error->code, ETIMEDOUT);
    g_clear_error(&error);
    control_server_free(g_steal_pointer(&server), NULL, false);
    ck_assert_ptr_null(control_ask(client, "status", &error));
    ck_assert_int_eq(error->code, ECONNRESET);
}
END_TEST

START_TEST(a_new_server_takes_the_name_and_the_old_one_leaves_it)
{
    ControlServer *second = new_server("second");
    assert_answer("status", "second");
    control_server_free(g_steal_pointer(&server), NULL, false);
    assert_answer("status", "second");
    control_server_free(second, NULL, false);
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(control_connect(geteuid(), device, &error));
    ck_assert_int_eq(error->code, ENOENT);
}
END_TEST

START_TEST(a_socket_directory_must_be_private)
{
    g_autofree char *parent = g_dir_make_tmp(NULL, NULL);
    g_autofree char *directory = g_build_filename(parent, "sockets", NULL);
    g_autofree char *link = g_build_filename(parent, "link", NULL);
    int fd = control_directory_open(directory, NULL);
    struct stat status;
    ck_assert(fd >= 0 && fstat(fd, &status) == 0 && (status.st_mode & 0777) == 0700);
    close(fd);

    ck_assert_int_eq(symlink(directory, link), 0);
    ck_assert_int_eq(control_directory_open(link, NULL), -1);
    ck_assert_int_eq(chmod(directory, 0770), 0);
    ck_assert_int_eq(control_directory_open(directory, NULL), -1);
    // Only root can give a directory away.
    if (chmod(directory, 0700) == 0 && chown(directory, geteuid() + 1, (gid_t)-1) == 0)
        ck_assert_int_eq(control_directory_open(directory, NULL), -1);
    ck_assert(unlink(link) == 0 && rmdir(directory) == 0 && rmdir(parent) == 0);
}
END_TEST

START_TEST(a_mount_point_has_one_name)
{
    g_autofree char *made = g_dir_make_tmp(NULL, NULL);
    g_autofree char *directory = realpath(made, NULL);
    ck_assert(chdir(made) == 0 && mkdir("a.", 0700) == 0 && symlink("a.", "link") == 0);
    g_autofree char *expected = g_build_filename(directory, "a.", NULL);
    static const char *const names[] = {"a.", "./a.//", "a././.", "link", "link/", "a./../link/."};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *canonical = canonical_mount_point(names[i], NULL);
        ck_assert_pstr_eq(canonical, expected);
    }
    ck_assert(!canonical_mount_point("missing", NULL) && !canonical_mount_point("", NULL));
    ck_assert_ptr_null(mount_table_find(0, expected));
    ck_assert(path_is_within("/a/b", "/a") && path_is_within("/a", "/"));
    ck_assert(!path_is_within("/ab", "/a") && !path_is_within("/", "/a"));
    ck_assert(unlink("link") == 0 && rmdir("a.") == 0 && chdir("/") == 0 && rmdir(made) == 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, results_and_refusals_reach_the_client);
    tcase_add_test(tests, a_held_request_pulses_and_blocks_no_other);
    tcase_add_test(tests, a_request_outlives_its_client);
    tcase_add_loop_test(tests, wait_is_answered_again_at_the_end, 0, 2);
    tcase_add_test(tests, a_malformed_request_is_refused);
    tcase_add_test(tests, idle_clients_are_bounded_and_then_dropped);
    tcase_add_test(tests, held_requests_leave_room_for_status);
    tcase_add_test(tests, a_frozen_daemon_is_an_error);
    tcase_add_test(tests, a_new_server_takes_the_name_and_the_old_one_leaves_it);
    tcase_add_test(tests, a_socket_directory_must_be_private);
    tcase_add_test(tests, a_mount_point_has_one_name);
}
