// The daemon makes the change, and goes on with it if this process is killed or its terminal is
// lost. Only SIGINT and SIGTERM call it off.
#include "ctl/commands.h"

#include "base/log.h"
#include "ctl/advice.h"
#include "ctl/known_bricks.h"
#include "ctl/progress.h"
#include "ctl/protocol.h"
#include "ctl/target.h"
#include "net/address.h"
#include "options/quantity.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

static volatile sig_atomic_t interrupted;

static void on_interrupt(int number G_GNUC_UNUSED)
{
    interrupted = true;
}

// A second one ends the process.
static void catch_interrupts(void)
{
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static void show_progress(ProgressLine *line, const json_t *change)
{
    g_autofree char *step = json_is_object(change) ? describe_change_step(change) : NULL;
    if (step)
        progress_show(line, step);
}

static void call_off(const MountEntry *mount)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) result = target_ask(mount, "cancel-change", &error);
    if (!result)
        log_warning("%s", error->message);
}

static json_t *follow(const MountEntry *mount, ControlClient *client, GError **error)
{
    ProgressLine line = progress_begin();
    while (!control_has_hung_up(client, REDRAW_INTERVAL)) {
        if (interrupted) {
            interrupted = false;
            progress_clear(&line);
            call_off(mount);
            continue;
        }
        g_autoptr(json_t) status = target_ask(mount, "status", NULL);
        if (!status)
            break;
        show_progress(&line, json_object_get(status, "change"));
    }
    progress_clear(&line);
    return control_receive(client, CONTROL_PATIENCE, error);
}

static void print_outcome(const json_t *outcome, const char *brick)
{
    const char *problem = json_get_text(outcome, "options_problem", NULL);
    uint64_t number = json_get_count(outcome, "number");
    uint64_t count = json_get_count(outcome, "brick_count");
    if (problem)
        log_warning("change the options before the next mount: %s", problem);
    g_autoptr(GString) out = g_string_new(NULL);
    if (brick)
        add_line(out, "%s is now brick %" PRIu64 " of the volume, which has %" PRIu64 ".", brick,
                 number, count);
    else
        add_line(out, "Brick %" PRIu64 " is removed, and the volume has %" PRIu64 ".", number,
                 count);
    add_line(out, "SOURCE, also in fstab, is now %s", json_get_text(outcome, "source", "?"));
    fputs(out->str, stdout);
}

static bool make_change(const char *path, const json_t *request, const char *brick, GError **error)
{
    g_autoptr(MountEntry) mount = target_find(path, error);
    g_autoptr(ControlClient) client = mount ? target_connect(mount, error) : NULL;
    if (!client)
        return false;
    catch_interrupts();
    g_autoptr(json_t) outcome =
        control_send(client, request, error) ? follow(mount, client, error) : NULL;
    if (outcome && brick)
        known_bricks_add(brick);
    if (outcome)
        print_outcome(outcome, brick);
    else
        g_prefix_error(error, "%s: ", mount->mount_point);
    return outcome != NULL;
}

static bool add_number(json_t *request, const char *typed, GError **error)
{
    uint64_t number = 0;
    if (!parse_count(typed, &number) || number < 1 || number > MAX_BRICKS)
        return fail(error, EINVAL,
                    "'%s' is no brick's number; give one from 1 to %d, as in `mwfsctl status`",
                    typed, MAX_BRICKS);
    json_object_set_new(request, "number", json_count(number));
    return true;
}

// Returns the brick's full name.
static char *add_brick(json_t *request, const char *typed, GError **error)
{
    if (!*typed) {
        fail(error, EINVAL, "BRICK is empty; give a directory or a daemon's address");
        return NULL;
    }
    char *brick = brick_name_parse(typed, error);
    g_autofree char *escaped = brick ? g_uri_escape_string(brick, "/:", FALSE) : NULL;
    if (brick)
        json_object_set_new(request, "brick", json_string(escaped));
    return brick;
}

static int change_members(const char *path, const char *typed_number, const char *typed_brick)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) request = json_pack("{ss}", "command", "change-members");
    g_autofree char *brick = typed_brick ? add_brick(request, typed_brick, &error) : NULL;
    if (error || (typed_number && !add_number(request, typed_number, &error))) {
        log_error("%s", error->message);
        return EXIT_USAGE;
    }
    if (!make_change(path, request, brick, &error)) {
        log_error("%s", error->message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

int command_replace_brick(Arguments *arguments)
{
    return change_members(arguments->path, arguments->operands->pdata[1],
                          arguments->operands->pdata[2]);
}

int command_add_brick(Arguments *arguments)
{
    return change_members(arguments->path, NULL, arguments->operands->pdata[1]);
}

int command_remove_brick(Arguments *arguments)
{
    return change_members(arguments->path, arguments->operands->pdata[1], NULL);
}

int command_cancel_change(Arguments *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) result = target_find_and_ask(arguments->path, "cancel-change", &error);
    if (!result) {
        log_error("%s", error->message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
