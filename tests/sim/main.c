// mwfs-sim: runs seeds, each in a process of its own, so that any kind of crash names its seed.
#include "story.h"

#include <errno.h>
#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_USAGE 2
// Only to end a seed that loops for ever.
#define SEED_TIMEOUT_SECONDS 300

typedef struct Options {
    gint64 first_seed;
    gint64 seeds;
    gboolean trace;
} Options;

static bool parse_options(int argc, char **argv, Options *options)
{
    const GOptionEntry entries[] = {
        {"seed", 0, 0, G_OPTION_ARG_INT64, &options->first_seed, "The first seed (1)", "N"},
        {"seeds", 0, 0, G_OPTION_ARG_INT64, &options->seeds, "How many to run (1)", "COUNT"},
        {"trace", 0, 0, G_OPTION_ARG_NONE, &options->trace, "Print every event", NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, "Runs the core of mwfs over fake links, disks and time.");
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(GError) error = NULL;
    const char *problem = NULL;
    if (!g_option_context_parse(context, &argc, &argv, &error))
        problem = error->message;
    else if (argc > 1)
        problem = "only options may be given";
    else if (options->first_seed < 0 || options->first_seed > UINT32_MAX || options->seeds < 1 ||
             options->seeds - 1 > UINT32_MAX - options->first_seed)
        problem = "give at least one seed; they run from 0 to 4294967295";
    if (problem)
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, problem);
    return !problem;
}

static bool seed_passes(uint32_t seed, bool trace)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(SEED_TIMEOUT_SECONDS);
        story_run(seed, trace ? stdout : NULL);
        exit(EXIT_SUCCESS);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        g_error("cannot run a seed: %s", g_strerror(errno));
    if (status != 0)
        fprintf(stderr, "seed %u fails (%s); to replay it: %s --seed %u --trace\n", seed,
                WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "see above",
                program_invocation_name, seed);
    return status == 0;
}

int main(int argc, char **argv)
{
    Options options = {.first_seed = 1, .seeds = 1};
    if (!parse_options(argc, argv, &options))
        return EXIT_USAGE;
    // A trace must be whole up to a crash.
    setvbuf(stdout, NULL, _IOLBF, 0);
    gint64 passed = 0;
    for (gint64 i = 0; i < options.seeds; i++)
        passed += seed_passes((uint32_t)(options.first_seed + i), options.trace);
    printf("%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " seeds pass\n", passed, options.seeds);
    return passed == options.seeds ? EXIT_SUCCESS : EXIT_FAILURE;
}
