// A scrub is a pass through the volume, in which the bricks begin to mend what they find. Nothing
// is called repaired until they have come to rest and it has been checked again.
#include "ctl/commands.h"

#include "base/clock.h"
#include "base/log.h"
#include "ctl/advice.h"
#include "ctl/progress.h"
#include "ctl/target.h"
#include "wire/ids.h"

#include <inttypes.h>

// A brick that had to heal during one pass is checked in the next.
#define MAX_PASSES 3
#define POLL_INTERVAL (100 * MILLISECOND)
// The mount may hear so much later that a brick has begun to mend.
#define NEWS_DELAY (2 * SECOND)

typedef struct Scrub {
    MountEntry *mount;
    ProgressLine line;
    uint64_t total_weight;
    uint64_t end_id;  // what is made after the weighing is left out, so that a pass ends
    json_t *findings; // by brick and place; those that are gone have "repaired"
    BrickSet skipped;
    BrickSet in_service;
} Scrub;

static json_t *take_step(const Scrub *scrub, const char *command, json_t *at, bool one_piece,
                         GError **error)
{
    g_autoptr(json_t) request =
        json_pack("{ss sO? sb}", "command", command, "at", at, "one_piece", one_piece);
    return target_request(scrub->mount, request, error);
}

// Moves `*at` on, to NULL at the end.
static void follow(json_t **at, const json_t *step)
{
    json_t *next = json_object_get(step, "next");
    json_decref(*at);
    *at = json_is_object(next) ? json_incref(next) : NULL;
}

static bool weigh(Scrub *scrub, GError **error)
{
    g_autoptr(json_t) at = NULL;
    scrub->total_weight = scrub->end_id = 0;
    do {
        g_autoptr(json_t) step = take_step(scrub, "weigh", at, false, error);
        if (!step)
            return false;
        scrub->total_weight += json_get_count(step, "weight");
        follow(&at, step);
        scrub->end_id = MAX(scrub->end_id, json_get_count(at, "id"));
    } while (at);
    return true;
}

static BrickSet skipped_in(const json_t *step)
{
    BrickSet bricks = 0;
    const json_t *numbers = json_object_get(step, "skipped");
    for (size_t i = 0; i < json_array_size(numbers); i++)
        bricks |= brick_bit(CLAMP(json_integer_value(json_array_get(numbers, i)), 1, MAX_BRICKS));
    return bricks;
}

static BrickNumber brick_of(const json_t *object, const char *key)
{
    uint64_t number = json_get_count(object, key);
    return (BrickNumber)CLAMP(number, 1, MAX_BRICKS);
}

static void note_findings(Scrub *scrub, const json_t *step)
{
    const json_t *findings = json_object_get(step, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        json_t *finding = json_array_get(findings, i);
        const json_t *at = json_object_get(finding, "at");
        g_autofree char *key =
            g_strdup_printf("%u %" PRIu64 " %" PRIu64, brick_of(finding, "brick"),
                            json_get_count(at, "id"), json_get_count(at, "within"));
        const json_t *earlier = json_object_get(scrub->findings, key);
        if (earlier && !json_get_text(finding, "path", NULL))
            json_object_set(finding, "path", json_object_get(earlier, "path"));
        json_object_set(scrub->findings, key, finding);
    }
}

static bool make_pass(Scrub *scrub, GError **error)
{
    g_autoptr(json_t) at = NULL;
    uint64_t weight = 0;
    scrub->skipped = 0;
    scrub->line = progress_begin();
    do {
        progress_show_share(&scrub->line, "Scrubbing", weight, scrub->total_weight);
        g_autoptr(json_t) step = take_step(scrub, "scrub", at, false, error);
        if (!step)
            return false;
        note_findings(scrub, step);
        scrub->skipped |= skipped_in(step);
        weight += json_get_count(step, "weight");
        follow(&at, step);
    } while (at && json_get_count(at, "id") < scrub->end_id);
    return true;
}

static bool is_mending(const json_t *brick)
{
    const json_t *heal = json_object_get(brick, "heal");
    return json_is_object(heal) ? !lacks_source(heal)
                                : g_str_equal(json_get_text(brick, "state", ""), "catching-up");
}

static bool wait_for_rest(Scrub *scrub, bool *has_waited, GError **error)
{
    for (*has_waited = false;; *has_waited = true) {
        g_autoptr(json_t) status = target_ask(scrub->mount, "status", error);
        if (!status)
            return false;
        const json_t *bricks = json_object_get(status, "bricks");
        const json_t *mending = NULL;
        scrub->in_service = 0;
        for (size_t i = 0; i < json_array_size(bricks); i++) {
            const json_t *brick = json_array_get(bricks, i);
            scrub->in_service |= is_in_service(brick) ? brick_bit(brick_of(brick, "number")) : 0;
            mending = is_mending(brick) ? brick : mending;
        }
        if (!mending)
            return true;
        g_autofree char *heal = describe_heal(json_object_get(mending, "heal"));
        g_autofree char *text =
            g_strdup_printf("Waiting for brick %u to heal: %s", brick_of(mending, "number"), heal);
        progress_show(&scrub->line, text);
        g_usleep(POLL_INTERVAL / MICROSECOND);
    }
}

// A finding that is made again is replaced, and so loses its mark. `*left` counts those.
static bool check_again(Scrub *scrub, size_t *left, GError **error)
{
    g_autoptr(json_t) before = json_copy(scrub->findings);
    const char *key;
    json_t *finding;
    *left = 0;
    json_object_foreach (before, key, finding) {
        if (json_object_get(finding, "repaired"))
            continue;
        g_autoptr(json_t) step =
            take_step(scrub, "scrub", json_object_get(finding, "at"), true, error);
        if (!step)
            return false;
        if (!json_get_text(finding, "path", NULL))
            json_object_set(finding, "path", json_object_get(step, "path"));
        if (!(skipped_in(step) & brick_bit(brick_of(finding, "brick"))))
            json_object_set_new(finding, "repaired", json_true());
        note_findings(scrub, step);
    }
    json_object_foreach (scrub->findings, key, finding)
        *left += !json_object_get(finding, "repaired");
    return true;
}

static bool see_repairs_through(Scrub *scrub, GError **error)
{
    Nanos give_up_at = clock_steady() + NEWS_DELAY;
    size_t fewest = SIZE_MAX;
    for (;;) {
        bool has_waited;
        size_t left;
        if (!wait_for_rest(scrub, &has_waited, error))
            return false;
        bool is_last = !has_waited && clock_steady() >= give_up_at;
        if (!check_again(scrub, &left, error))
            return false;
        if (left == 0 || (is_last && left >= fewest))
            return true;
        if (left < fewest)
            give_up_at = clock_steady() + NEWS_DELAY;
        fewest = MIN(fewest, left);
        g_usleep(POLL_INTERVAL / MICROSECOND);
    }
}

static bool run_passes(Scrub *scrub, GError **error)
{
    g_autoptr(json_t) synced = target_ask(scrub->mount, "sync", error);
    bool has_waited;
    if (!synced || !wait_for_rest(scrub, &has_waited, error))
        return false;
    for (unsigned pass = 0; pass < MAX_PASSES; pass++) {
        BrickSet served_before = scrub->in_service;
        if (!weigh(scrub, error) || !make_pass(scrub, error))
            return false;
        if (scrub->skipped & served_before)
            g_usleep(NEWS_DELAY / MICROSECOND);
        if (!see_repairs_through(scrub, error))
            return false;
        if (!(scrub->skipped & scrub->in_service))
            break;
        progress_clear(&scrub->line);
        FOR_EACH_BRICK (brick, scrub->skipped & scrub->in_service)
            printf("brick %u: could not answer throughout, and is in service again\n", brick);
    }
    return true;
}

static const char *describe_flaw(const json_t *finding)
{
    const char *flaw = json_get_text(finding, "flaw", "");
    return g_str_equal(flaw, "data")    ? "the contents"
           : g_str_equal(flaw, "names") ? "the names"
                                        : "the index entry";
}

// A line for each brick and file, however many of its pieces were at fault.
static bool print_outcome(const Scrub *scrub)
{
    g_autoptr(GHashTable) printed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    unsigned counts[2] = {0};
    const char *key;
    json_t *finding;
    json_object_foreach (scrub->findings, key, finding) {
        bool repaired = json_object_get(finding, "repaired");
        char *line =
            g_strdup_printf("brick %u: %s %s of %s", brick_of(finding, "brick"),
                            repaired ? "repaired" : "COULD NOT REPAIR", describe_flaw(finding),
                            json_get_text(finding, "path", "a file"));
        if (g_hash_table_add(printed, line)) {
            puts(line);
            counts[repaired]++;
        }
    }
    FOR_EACH_BRICK (brick, scrub->skipped)
        printf("brick %u: NOT CHECKED; see `mwfsctl status`\n", brick);
    bool is_whole = counts[false] == 0 && !scrub->skipped;
    printf("%u repaired, %u not. %s\n", counts[true], counts[false],
           is_whole         ? "All is whole."
           : scrub->skipped ? "Scrub again when every brick is in service."
                            : "The bricks have no copy of those that is known to be good; restore "
                              "them from a backup, or remove them.");
    return is_whole;
}

int command_scrub(Arguments *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(MountEntry) mount = target_find(arguments->path, &error);
    g_autoptr(json_t) findings = json_object();
    Scrub scrub = {mount, progress_begin(), .findings = findings};
    bool has_ended = mount && run_passes(&scrub, &error);
    progress_clear(&scrub.line);
    if (!has_ended) {
        log_error("%s", error->message);
        return EXIT_FAILURE;
    }
    return print_outcome(&scrub) ? EXIT_SUCCESS : EXIT_FAILURE;
}
