#include "ctl/commands.h"

#include "base/log.h"
#include "ctl/status_text.h"
#include "ctl/target.h"

#include <unistd.h>

#define WATCH_INTERVAL SECOND
#define WAIT_INTERVAL (200 * MILLISECOND)
#define CLEAR_SCREEN "\033[H\033[2J"

// A mount that cannot be asked has a status too, with an "error" in place of the figures.
static json_t *status_of(const MountEntry *mount)
{
    g_autoptr(GError) error = NULL;
    json_t *status = target_ask(mount, "status", &error);
    if (!status)
        return json_pack("{so sb so}", "mount_point", json_printable(mount->mount_point), "healthy",
                         false, "error", json_printable(error->message));
    // The daemon knows only where it was mounted, which a bind mount or a rename makes wrong.
    json_object_set_new(status, "mount_point", json_printable(mount->mount_point));
    return status;
}

// An array with the status of the mount at `path`, or with NULL of every mount that is ours.
static json_t *gather(const char *path, GError **error)
{
    if (path) {
        g_autoptr(MountEntry) mount = target_find(path, error);
        return mount ? json_pack("[o]", status_of(mount)) : NULL;
    }
    json_t *statuses = json_array();
    g_autoptr(GPtrArray) mounts = mount_table_list(0);
    for (unsigned i = 0; i < mounts->len; i++) {
        if (target_is_ours(mounts->pdata[i]))
            json_array_append_new(statuses, status_of(mounts->pdata[i]));
    }
    return statuses;
}

static size_t count_with(const json_t *statuses, const char *key, json_type type)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(statuses); i++) {
        const json_t *value = json_object_get(json_array_get(statuses, i), key);
        count += value && json_typeof(value) == type;
    }
    return count;
}

static void print_json(const json_t *statuses, const Arguments *arguments)
{
    const json_t *value = arguments->path ? json_array_get(statuses, 0) : statuses;
    g_autofree char *text = json_to_line(value, arguments->watch ? JSON_COMPACT : JSON_INDENT(2));
    fputs(text, stdout);
}

static void print_text(const json_t *statuses, const Arguments *arguments)
{
    bool redraws = arguments->watch && isatty(STDOUT_FILENO);
    if (redraws)
        fputs(CLEAR_SCREEN, stdout);
    if (json_array_size(statuses) == 0)
        puts(geteuid() == 0 ? "There are no mwfs mounts." : "You have no mwfs mounts.");
    const char *separator = "";
    for (size_t i = 0; i < json_array_size(statuses); i++) {
        const json_t *status = json_array_get(statuses, i);
        if (json_get_text(status, "error", NULL))
            continue;
        g_autofree char *text = status_to_text(status);
        printf("%s%s", separator, text);
        separator = "\n";
    }
    if (arguments->watch && !redraws)
        putchar('\n');
}

static bool print_statuses(const json_t *statuses, const Arguments *arguments)
{
    if (arguments->json)
        print_json(statuses, arguments);
    else
        print_text(statuses, arguments);
    bool written = fflush(stdout) == 0;
    for (size_t i = 0; i < json_array_size(statuses); i++) {
        const char *error = json_get_text(json_array_get(statuses, i), "error", NULL);
        if (error)
            log_error("%s", error);
    }
    return written;
}

int command_status(Arguments *arguments)
{
    for (;;) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) statuses = gather(arguments->path, &error);
        if (error) {
            log_error("%s", error->message);
            return EXIT_FAILURE;
        }
        size_t mounts = json_array_size(statuses);
        bool healthy = mounts > 0 && count_with(statuses, "healthy", JSON_TRUE) == mounts;
        bool unreachable = count_with(statuses, "error", JSON_STRING) > 0;
        bool is_last = arguments->wait ? healthy || unreachable || mounts == 0 : !arguments->watch;
        if ((is_last || arguments->watch) && !print_statuses(statuses, arguments))
            return EXIT_FAILURE;
        if (is_last)
            return healthy ? EXIT_SUCCESS : EXIT_FAILURE;
        g_usleep((arguments->watch ? WATCH_INTERVAL : WAIT_INTERVAL) / MICROSECOND);
    }
}
