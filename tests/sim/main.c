// mwfs-sim: runs seeds, each in a process of its own, so that any kind of crash names its seed.
#include "shared_story.h"
#include "story.h"
#include "tally.h"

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
    gint jobs;
    gboolean shared;
    gboolean stops;
    gboolean trace;
} Options;

static bool parse_options(int argc, char **argv, Options *options)
{
    const GOptionEntry entries[] = {
        {"seed", 0, 0, G_OPTION_ARG_INT64, &options->first_seed, "The first seed (1)", "N"},
        {"seeds", 0, 0, G_OPTION_ARG_INT64, &options->seeds, "How many to run (1)", "COUNT"},
        {"jobs", 0, 0, G_OPTION_ARG_INT, &options->jobs, "How many at once (1)", "COUNT"},
        {"shared", 0, 0, G_OPTION_ARG_NONE, &options->shared, "Several mounts at once", NULL},
        {"stop", 0, 0, G_OPTION_ARG_NONE, &options->stops, "Stop at the first failure", NULL},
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
    else if (options->jobs < 1)
        problem = "give at least one job";
    if (problem)
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, problem);
    return !problem;
}

static void start_seed(GHashTable *running, uint32_t seed, const Options *options)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(SEED_TIMEOUT_SECONDS);
        (options->shared ? shared_story_run : story_run)(seed, options->trace ? stdout : NULL);
        exit(EXIT_SUCCESS);
    }
    if (child < 0)
        g_error("cannot run a seed: %s", g_strerror(errno));
    g_hash_table_insert(running, GINT_TO_POINTER(child), GUINT_TO_POINTER(seed));
}

static bool next_seed_passes(GHashTable *running, const Options *options)
{
    int status;
    pid_t child = wait(&status);
    if (child < 0)
        g_error("cannot wait for a seed: %s", g_strerror(errno));
    uint32_t seed = GPOINTER_TO_UINT(g_hash_table_lookup(running, GINT_TO_POINTER(child)));
    g_hash_table_remove(running, GINT_TO_POINTER(child));
    if (status != 0)
        fprintf(stderr, "seed %u fails (%s); to replay it: %s%s --seed %u --trace\n", seed,
                WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "see above",
                program_invocation_name, options->shared ? " --shared" : "", seed);
    return status == 0;
}

int main(int argc, char **argv)
{
    Options options = {.first_seed = 1, .seeds = 1, .jobs = 1};
    if (!parse_options(argc, argv, &options))
        return EXIT_USAGE;
    // A trace must be whole up to a crash.
    setvbuf(stdout, NULL, _IOLBF, 0);
    tally_share();
    g_autoptr(GHashTable) running = g_hash_table_new(NULL, NULL);
    gint64 started = 0;
    gint64 failed = 0;
    do {
        while (started < options.seeds && !(options.stops && failed) &&
               g_hash_table_size(running) < (guint)options.jobs)
            start_seed(running, (uint32_t)(options.first_seed + started++), &options);
        failed += !next_seed_passes(running, &options);
    } while (g_hash_table_size(running) > 0 ||
             (started < options.seeds && !(options.stops && failed)));
    tally_print(stdout);
    printf("%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " seeds pass\n", started - failed, started);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
