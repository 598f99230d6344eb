// mwfsctl: looks at and controls running mounts.
#include "base/log.h"
#include "ctl/commands.h"
#include "options/quantity.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>

typedef enum Flag {
    FLAG_HELP = 'h',
    FLAG_OPTIONS = 'o',
    FLAG_VERSION = 'V',
    // These have no short form.
    FLAG_BRICKS = 'b',
    FLAG_DRY_RUN = 'd',
    FLAG_FORCE = 'f',
    FLAG_JSON = 'j',
    FLAG_WAIT = 'w',
    FLAG_WATCH = 'W',
} Flag;

static const struct option flags[] = {
    {"help", no_argument, NULL, FLAG_HELP},
    {"options", required_argument, NULL, FLAG_OPTIONS},
    {"version", no_argument, NULL, FLAG_VERSION},
    {"bricks", required_argument, NULL, FLAG_BRICKS},
    {"dry-run", no_argument, NULL, FLAG_DRY_RUN},
    {"force", no_argument, NULL, FLAG_FORCE},
    {"json", no_argument, NULL, FLAG_JSON},
    {"wait", no_argument, NULL, FLAG_WAIT},
    {"watch", no_argument, NULL, FLAG_WATCH},
    {0},
};

#define MAX_OPERANDS 3

typedef struct Command {
    const char *name;
    const char *alias;
    const char *synopsis;
    const char *summary;
    const char *operands[MAX_OPERANDS]; // as the synopsis calls them
    int (*run)(Arguments *arguments);
    char flags[4]; // those that it takes, besides help and version
    bool path_is_optional;
    bool last_repeats;
} Command;

static const Command commands[] = {
    {.name = "status",
     .synopsis = "[--json] [--watch] [--wait] [MOUNTPOINT]",
     .summary = "Show one mount, or all. Exits 0 only if every brick serves and none heals.",
     .run = command_status,
     .flags = {FLAG_JSON, FLAG_WATCH, FLAG_WAIT},
     .operands = {"MOUNTPOINT"},
     .path_is_optional = true},
    {.name = "sync",
     .synopsis = "MOUNTPOINT",
     .summary = "Wait until every brick in service has all earlier changes.",
     .run = command_sync,
     .operands = {"MOUNTPOINT"}},
    {.name = "unmount",
     .alias = "umount",
     .synopsis = "MOUNTPOINT",
     .summary = "Sync, unmount, and wait for the daemon to end.",
     .run = command_unmount,
     .operands = {"MOUNTPOINT"}},
    {.name = "metrics",
     .synopsis = "MOUNTPOINT",
     .summary = "Print the counters and latencies in Prometheus's text format.",
     .run = command_metrics,
     .operands = {"MOUNTPOINT"}},
    {.name = "scrub",
     .synopsis = "MOUNTPOINT",
     .summary = "Check every brick against its checksums and the others, and repair.",
     .run = command_scrub,
     .operands = {"MOUNTPOINT"}},
    {.name = "replace-brick",
     .synopsis = "MOUNTPOINT NUMBER BRICK",
     .summary = "Fill an empty BRICK, and put it in the place of brick NUMBER.",
     .run = command_replace_brick,
     .operands = {"MOUNTPOINT", "NUMBER", "BRICK"}},
    {.name = "add-brick",
     .synopsis = "MOUNTPOINT BRICK",
     .summary = "Fill an empty BRICK, a directory or a daemon's address, and make it a member.",
     .run = command_add_brick,
     .operands = {"MOUNTPOINT", "BRICK"}},
    {.name = "remove-brick",
     .synopsis = "MOUNTPOINT NUMBER",
     .summary = "Go on without brick NUMBER, for good.",
     .run = command_remove_brick,
     .operands = {"MOUNTPOINT", "NUMBER"}},
    {.name = "cancel-change",
     .synopsis = "MOUNTPOINT",
     .summary = "Call off a change of members, as Ctrl-C in the command that began it does.",
     .run = command_cancel_change,
     .operands = {"MOUNTPOINT"}},
    {.name = "plan",
     .synopsis = "--bricks N [-o OPTIONS] [--json]",
     .summary = "Show the routes, traffic and failures tolerated, with no volume.",
     .run = command_plan,
     .flags = {FLAG_BRICKS, FLAG_OPTIONS, FLAG_JSON}},
    {.name = "keygen",
     .synopsis = "FILE",
     .summary = "Write a new key for mounts and bricks to share, with mode 0600.",
     .run = command_keygen,
     .operands = {"FILE"}},
    {.name = "import",
     .synopsis = "[--dry-run] DIRECTORY",
     .summary = "Make existing files, or a GlusterFS brick, the first brick of a new volume.",
     .run = command_import,
     .flags = {FLAG_DRY_RUN},
     .operands = {"DIRECTORY"}},
    {.name = "seed",
     .synopsis = "DIRECTORY",
     .summary = "Set a copy of the volume's files aside, for a new brick there to start from.",
     .run = command_seed,
     .operands = {"DIRECTORY"}},
    {.name = "inspect",
     .synopsis = "DIRECTORY",
     .summary = "Say whose brick this is, when it last committed, and whether it is whole.",
     .run = command_inspect,
     .operands = {"DIRECTORY"}},
    {.name = "recover",
     .synopsis = "[--force] DIRECTORY...",
     .summary = "The last resort: make these surviving bricks the only members.",
     .run = command_recover,
     .flags = {FLAG_FORCE},
     .operands = {"DIRECTORY"},
     .last_repeats = true},
};

static const Command *find_command(const char *name)
{
    for (const Command *command = commands; command < commands + G_N_ELEMENTS(commands);
         command++) {
        if (g_str_equal(name, command->name) || g_strcmp0(name, command->alias) == 0)
            return command;
    }
    return NULL;
}

static bool takes_flag(const Command *command, int flag)
{
    return memchr(command->flags, flag, sizeof command->flags);
}

static int print_help(void)
{
    puts("Usage: mwfsctl COMMAND ...\n\nCommands:");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        printf("  %s %s\n      %s\n", commands[i].name, commands[i].synopsis, commands[i].summary);
    puts("\n  --help, --version\n\nExit status: 0 done, 1 failed, 2 wrong usage. See mwfsctl(8).");
    return EXIT_SUCCESS;
}

static int print_command_help(const Command *command)
{
    printf("Usage: mwfsctl %s %s\n\n%s\n", command->name, command->synopsis, command->summary);
    if (takes_flag(command, FLAG_OPTIONS)) {
        putchar('\n');
        options_print_help(stdout);
    }
    return EXIT_SUCCESS;
}

static int print_version(void)
{
    puts("mwfsctl " MWFS_VERSION);
    return EXIT_SUCCESS;
}

static int refuse_usage(const Command *command, const char *problem, const char *word)
{
    log_error("%s %s; usage: mwfsctl %s %s", problem, word, command->name, command->synopsis);
    return EXIT_USAGE;
}

static bool apply_flag(Arguments *arguments, int flag, const char *value, GError **error)
{
    if (flag == FLAG_OPTIONS)
        return options_parse(&arguments->options, value, error);
    if (flag == FLAG_BRICKS) {
        uint64_t bricks = 0;
        if (!parse_count(value, &bricks) || bricks < 1 || bricks > MAX_BRICKS)
            return fail(error, EINVAL, "--bricks %s is not valid; give a number from 1 to %u",
                        value, MAX_BRICKS);
        arguments->bricks = (unsigned)bricks;
    }
    arguments->dry_run |= flag == FLAG_DRY_RUN;
    arguments->force |= flag == FLAG_FORCE;
    arguments->json |= flag == FLAG_JSON;
    arguments->wait |= flag == FLAG_WAIT;
    arguments->watch |= flag == FLAG_WATCH;
    return true;
}

static const char *next_operand(const Command *command, const Arguments *arguments)
{
    return arguments->operands->len < MAX_OPERANDS ? command->operands[arguments->operands->len]
                                                   : NULL;
}

// False if the command takes no more.
static bool take_operand(const Command *command, Arguments *arguments, char *word)
{
    if (!next_operand(command, arguments) && !command->last_repeats)
        return false;
    g_ptr_array_add(arguments->operands, word);
    arguments->path = arguments->operands->pdata[0];
    return true;
}

// `words` begins with the command's name.
static int run_command(const Command *command, Arguments *arguments, int count, char **words)
{
    // With "-", operands come back in place as flag 1, so `words[at]` is the word being read.
    for (int at = optind, flag; (flag = getopt_long(count, words, "-:ho:V", flags, NULL)) != -1;
         at = optind) {
        g_autoptr(GError) error = NULL;
        if (flag == FLAG_HELP)
            return print_command_help(command);
        if (flag == FLAG_VERSION)
            return print_version();
        if (flag == ':')
            return refuse_usage(command, "no value after", words[at]);
        if (flag == 1 && take_operand(command, arguments, optarg))
            continue;
        if (!takes_flag(command, flag))
            return refuse_usage(command, "unexpected", words[at]);
        if (!apply_flag(arguments, flag, optarg, &error)) {
            log_error("%s", error->message);
            return EXIT_USAGE;
        }
    }
    // What is left came after "--".
    while (optind < count && take_operand(command, arguments, words[optind]))
        optind++;
    if (optind < count)
        return refuse_usage(command, "unexpected", words[optind]);
    if (next_operand(command, arguments) && !command->path_is_optional)
        return refuse_usage(command, "missing", next_operand(command, arguments));
    if (takes_flag(command, FLAG_BRICKS) && arguments->bricks == 0)
        return refuse_usage(command, "missing", "--bricks");
    return command->run(arguments);
}

static int refuse_command(const char *name)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        g_string_append_printf(names, "%s, ", commands[i].name);
    if (name)
        log_error("unknown command '%s'; give one of %sor --help", name, names->str);
    else
        log_error("missing command; give one of %sor --help", names->str);
    return EXIT_USAGE;
}

static int run(int argc, char **argv)
{
    if (argc < 2)
        return refuse_command(NULL);
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1]))
        return print_help();
    if (g_strv_contains((const char *[]){"--version", "-V", NULL}, argv[1]))
        return print_version();
    const Command *command = find_command(argv[1]);
    if (!command)
        return refuse_command(argv[1]);
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    Arguments arguments = {.operands = operands, .options = options_default()};
    int status = run_command(command, &arguments, argc - 1, argv + 1);
    options_clear(&arguments.options);
    return status;
}

int main(int argc, char **argv)
{
    process_begin();
    if (process_is_called("umount."))
        return unmount_helper(argc, argv);
    int status = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_error("cannot write the output");
        return EXIT_FAILURE;
    }
    return status;
}
