// mwfs: mounts a volume. Under the names mount.mwfs and mount.fuse.mwfs it is mount(8)'s helper.
#include "base/log.h"
#include "base/process.h"
#include "ctl/known_bricks.h"
#include "mount/background.h"
#include "mount/daemon.h"
#include "mount/mount_point.h"
#include "mount/remount.h"
#include "mount/source.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <unistd.h>

#define USAGE "mwfs [-f] [-o OPTIONS] [SOURCE] MOUNTPOINT"
#define HELPER_USAGE "mount.mwfs SOURCE MOUNTPOINT [-fnsv] [-o OPTIONS]"

typedef struct Command {
    bool is_helper;
    bool is_in_fstab;
    bool is_dry_run;
    bool sloppy;
    bool foreground;
    bool only_informs;
    GPtrArray *option_texts;
    char *source; // NULL for the default volume
    const char *typed_mount_point;

    char *mount_point;
    Options options;
    char **bricks;
    bool is_daemon;
    bool lingers;
} Command;

static void command_clear(Command *command)
{
    g_ptr_array_unref(command->option_texts);
    g_free(command->source);
    g_free(command->mount_point);
    options_clear(&command->options);
    g_strfreev(command->bricks);
}

static void print_help(void)
{
    printf("Usage: " USAGE "\n\n"
           "Mounts a replicated volume. SOURCE is its bricks, separated by commas: /directory,\n"
           "host:port, [v6]:port or unix:/path. Empty bricks become a new volume. Without SOURCE:\n"
           "the fstab entry of MOUNTPOINT, or else a volume of three bricks on this machine.\n"
           "Unmount with `mwfsctl unmount MOUNTPOINT`.\n\n"
           "  -f             stay in the foreground, and log to stderr\n"
           "  -o OPTIONS     mount options, separated by commas\n"
           "  -h, --help     print this\n"
           "  -V, --version  print the version\n\n");
    options_print_help(stdout);
}

static bool read_arguments(Command *command, int argc, char **argv, GError **error)
{
    static const struct option long_options[] = {
        {"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, 'V'}, {0}};
    for (int flag; (flag = getopt_long(argc, argv, ":fo:hV", long_options, NULL)) != -1;) {
        if (flag == 'f') {
            command->foreground = true;
        } else if (flag == 'o') {
            g_ptr_array_add(command->option_texts, g_strdup(optarg));
        } else if (flag == 'h' || flag == 'V') {
            flag == 'h' ? print_help() : (void)puts("mwfs " MWFS_VERSION);
            command->only_informs = true;
            return true;
        } else if (flag == ':') {
            return fail(error, EINVAL, "-o needs OPTIONS; usage: " USAGE);
        } else {
            g_autofree char *typed =
                optopt ? g_strdup_printf("-%c", optopt) : g_strdup(argv[optind - 1]);
            return fail(error, EINVAL, "unknown flag %s; usage: " USAGE, typed);
        }
    }
    int operands = argc - optind;
    if (operands < 1 || operands > 2)
        return fail(error, EINVAL, "%s; usage: " USAGE,
                    operands < 1 ? "the mount point is missing"
                                 : "too many arguments (commas, not spaces, separate bricks)");
    command->source = operands == 2 ? g_strdup(argv[optind]) : NULL;
    command->typed_mount_point = argv[argc - 1];
    return true;
}

// A helper's -f is a dry run. Its -n, -t and -v ask for nothing here.
static bool read_helper_arguments(Command *command, int argc, char **argv, GError **error)
{
    for (int flag; (flag = getopt(argc, argv, ":fnsvo:t:")) != -1;) {
        if (flag == '?' || flag == ':')
            return fail(error, EINVAL, "cannot take -%c; usage: " HELPER_USAGE, optopt);
        command->is_dry_run |= flag == 'f';
        command->sloppy |= flag == 's';
        if (flag == 'o')
            g_ptr_array_add(command->option_texts, g_strdup(optarg));
    }
    if (argc - optind != 2)
        return fail(error, EINVAL, "usage: " HELPER_USAGE);
    command->source = g_strdup(argv[optind]);
    command->typed_mount_point = argv[optind + 1];
    return true;
}

static bool read_options(Command *command, GError **error)
{
    options_clear(&command->options);
    command->options = options_default();
    command->options.allow_other = geteuid() == 0;
    command->options.sloppy = command->sloppy;
    // FUSE starts from nosuid and nodev, and mount(8) does not.
    if (geteuid() == 0 && (command->is_helper || command->is_in_fstab))
        command->options.mount_flags = 0;
    for (guint i = 0; i < command->option_texts->len; i++)
        if (!options_parse(&command->options, command->option_texts->pdata[i], error))
            return false;
    return true;
}

// An fstab entry's options come first, so that the command line's win.
static bool choose_bricks(Command *command, GError **error)
{
    g_autofree char *entry_source = NULL;
    g_autofree char *entry_options = NULL;
    bool has_entry = source_from_fstab(command->mount_point, &entry_source, &entry_options);
    command->is_in_fstab =
        has_entry && (!command->source || g_str_equal(command->source, entry_source));
    if (has_entry && !command->source) {
        command->source = g_steal_pointer(&entry_source);
        g_ptr_array_insert(command->option_texts, 0, g_strdup(entry_options ? entry_options : ""));
        if (!read_options(command, error))
            return false;
    }
    if (command->source) {
        command->bricks = source_parse(command->source, error);
        return command->bricks != NULL;
    }
    command->bricks =
        default_volume_bricks(command->mount_point, options_bricks_needed(&command->options));
    // Checked on a copy, so that no directory is made for options that will be refused.
    Options trial = command->options;
    return options_resolve(&trial, g_strv_length(command->bricks), error);
}

static bool check_trust(const Command *command, GError **error)
{
    for (char *const *brick = command->bricks; *brick; brick++) {
        Address address;
        if (brick_name_is_address(*brick) && address_parse(*brick, &address, NULL) &&
            !address.is_unix && !command->options.key_path && !command->options.insecure)
            return fail(error, EINVAL,
                        "brick %s is reached by TCP, which needs key=FILE (make one with `mwfsctl "
                        "keygen FILE`), or insecure",
                        *brick);
    }
    return true;
}

// Only a mount that nobody is watching: by hand, empty bricks are meant.
static bool must_be_old(const Command *command)
{
    bool is_known = false;
    for (char *const *brick = command->bricks; *brick; brick++)
        is_known |= known_bricks_include(*brick);
    return is_known && (command->is_helper || command->is_in_fstab) && !command->options.create;
}

static void on_ready(void *context)
{
    const Command *command = context;
    if (!command->source) {
        g_autofree char *folder = g_path_get_dirname(command->bricks[0]);
        log_info(
            "the %u bricks of %s are in %s; they share one disk, so they do not survive its loss",
            g_strv_length(command->bricks), command->mount_point, folder);
    }
    if (chdir("/") != 0)
        log_warning("cannot leave the working directory: %s", g_strerror(errno));
    background_detach(EXIT_SUCCESS);
}

static int run(Command *command, int argc, char **argv, GError **error)
{
    if (!(command->is_helper ? read_helper_arguments : read_arguments)(command, argc, argv, error))
        return EXIT_USAGE;
    if (command->only_informs)
        return EXIT_SUCCESS;
    if (!read_options(command, error))
        return EXIT_USAGE;
    if (command->options.mount_flags & MS_REMOUNT)
        return remount(command->typed_mount_point, &command->options, command->is_dry_run, error)
                   ? EXIT_SUCCESS
                   : EXIT_FAILURE;
    command->mount_point = mount_point_check(command->typed_mount_point, error);
    if (!command->mount_point)
        return EXIT_FAILURE;
    if (!choose_bricks(command, error) || !check_trust(command, error))
        return (*error)->code == EINVAL ? EXIT_USAGE : EXIT_FAILURE;
    if (!mount_point_check_bricks(command->mount_point, command->bricks, error) ||
        (!command->source && !default_volume_prepare(command->bricks, error)))
        return EXIT_FAILURE;

    const char *key_path = command->options.key_path;
    g_autoptr(Key) key = key_path ? key_load(key_path, error) : NULL;
    if (key_path && !key)
        return EXIT_FAILURE;
    if (command->is_dry_run)
        return EXIT_SUCCESS;
    if (!command->foreground && !background_begin(command->is_helper, error))
        return EXIT_FAILURE;
    command->is_daemon = true;

    process_prepare();
    g_autofree char *source =
        command->source ? g_strdup(command->source) : g_strjoinv(",", command->bricks);
    return daemon_run(&(DaemonConfig){.mount_point = command->mount_point,
                                      .source = source,
                                      .bricks = command->bricks,
                                      .options = &command->options,
                                      .key = key,
                                      .must_be_old = must_be_old(command),
                                      .on_ready = on_ready,
                                      .context = command},
                      &command->lingers, error);
}

int main(int argc, char **argv)
{
    process_begin();
    Command command = {.is_helper = process_is_called("mount."),
                       .option_texts = g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GError) error = NULL;
    int status = run(&command, argc, argv, &error);
    if (error)
        log_error("%s", error->message);
    if (command.lingers)
        background_detach(status);
    command_clear(&command);
    return command.is_helper && !command.is_daemon ? helper_exit_status(status) : status;
}
