#include "ctl/advice.h"

#include "base/log.h"
#include "options/quantity.h"
#include "wire/ids.h"

#include <inttypes.h>

#define WAIT_CURE "Wait: `mwfsctl status --wait` returns when it is done."
// A live mount gives a lease up far sooner.
#define LONG_WAIT SECOND

static const struct {
    const char *state;
    const char *cure;
} cures[] = {
    {"absent", "Bring it back, and it rejoins by itself; or use `mwfsctl replace-brick`."},
    {"catching-up", WAIT_CURE},
    {"healing", WAIT_CURE},
    {"stalled", "Check its disk. It rejoins by itself once that answers."},
    {"failed", "Mend its disk, then mount that again or restart its daemon; or replace it."},
};

void add_line(GString *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = printable_text(text);
    g_string_append_printf(out, "%s\n", line);
}

bool is_in_service(const json_t *brick)
{
    return g_str_equal(json_get_text(brick, "state", ""), "in-service");
}

uint64_t lag_of(const json_t *status, const json_t *brick)
{
    uint64_t committed = json_get_count(json_object_get(status, "stream"), "committed");
    uint64_t applied = json_get_count(brick, "applied");
    return committed - MIN(applied, committed);
}

bool lacks_source(const json_t *heal)
{
    return json_is_false(json_object_get(heal, "has_source"));
}

bool has_lapsed(const json_t *status)
{
    return json_is_true(json_object_get(json_object_get(status, "sharing"), "has_lapsed"));
}

uint64_t awaited_nanos(const json_t *contention)
{
    double nanos = json_number_value(json_object_get(contention, "awaited_seconds")) * SECOND;
    return nanos >= 1 && nanos < (double)NEVER ? (uint64_t)nanos : 0;
}

char *describe_heal(const json_t *heal)
{
    uint64_t done = json_get_count(heal, "done_bytes");
    uint64_t left = json_get_count(heal, "left_bytes");
    uint64_t seconds = MIN(json_get_count(heal, "seconds_left"), (uint64_t)(NEVER / SECOND));
    if (left == 0)
        return g_strdup_printf("finding what differs, %s so far", format_rough_size(done).text);
    if (lacks_source(heal))
        return g_strdup_printf("%s left, which no brick within reach has",
                               format_rough_size(left).text);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%u%%, %s of %s", (unsigned)(100 * (double)done / (double)(done + left)),
                    format_rough_size(done).text, format_rough_size(done + left).text);
    if (seconds > 0)
        g_string_append_printf(text, " at %s/s, %s left",
                               format_rough_size(json_get_count(heal, "bytes_per_second")).text,
                               format_rough_time(seconds * SECOND).text);
    return g_string_free(text, FALSE);
}

char *describe_change_step(const json_t *change)
{
    const char *step = json_get_text(change, "step", "?");
    const json_t *heal = json_object_get(change, "heal");
    g_autofree char *progress = json_is_object(heal) ? describe_heal(heal) : NULL;
    return g_strjoin(": ", step, progress, NULL);
}

// Each pair once, whichever of the two has noticed.
static void add_broken_links(GString *out, const json_t *status)
{
    const json_t *bricks = json_object_get(status, "bricks");
    BrickSet broken[MAX_BRICKS + 1] = {0};
    for (size_t i = 0; i < MIN(json_array_size(bricks), MAX_BRICKS); i++) {
        const json_t *brick = json_array_get(bricks, i);
        uint64_t number = json_get_count(brick, "number");
        const json_t *others = json_object_get(brick, "unreachable");
        for (size_t k = 0; is_in_service(brick) && k < json_array_size(others); k++) {
            size_t other = (size_t)json_integer_value(json_array_get(others, k));
            if (MIN(number, other) >= 1 && MAX(number, other) <= MAX_BRICKS)
                broken[MIN(number, other)] |= brick_bit((BrickNumber)MAX(number, other));
        }
    }

    FOR_EACH_BRICK (brick, brick_set_all(MAX_BRICKS)) {
        FOR_EACH_BRICK (other, broken[brick]) {
            add_line(
                out,
                "  Bricks %u and %u cannot reach each other, so the mount sends an extra copy.",
                brick, other);
        }
    }
}

static void add_slowness(GString *out, uint64_t number, const char *cause)
{
    bool is_link = g_str_equal(cause, "link");
    add_line(out, "  Brick %" PRIu64 " is the slow one: %s", number,
             is_link                      ? "the mount's link to it is far slower than to another."
             : g_str_equal(cause, "disk") ? "its disk is behind the others'."
                                          : "its disk, or its link from the other bricks, lags.");
    add_line(out, is_link ? "    Check its network; if it is meant to be slow, give it priority 1 "
                            "in map."
                          : "    Check what else uses it; or replace it with a faster one.");
}

static void add_brick_advice(GString *out, const json_t *brick)
{
    uint64_t number = json_get_count(brick, "number");
    const json_t *heal = json_object_get(brick, "heal");
    g_autofree char *progress = json_is_object(heal) ? describe_heal(heal) : NULL;
    if (!is_in_service(brick))
        add_line(out, "  Brick %" PRIu64 " is out: %s", number,
                 json_get_text(brick, "reason", "?"));
    else if (progress)
        add_line(out, "  Brick %" PRIu64 " serves, and is mending damaged data.", number);
    if (progress)
        add_line(out, "    Progress: %s.", progress);

    if (lacks_source(heal))
        add_line(out, "    Bring the other bricks back, or write the damaged files anew.");
    for (size_t i = 0; i < G_N_ELEMENTS(cures) && !lacks_source(heal); i++)
        if (g_str_equal(json_get_text(brick, "state", ""), cures[i].state))
            add_line(out, "    %s", cures[i].cure);

    if (json_get_text(brick, "slow", NULL))
        add_slowness(out, number, json_get_text(brick, "slow", NULL));
    if (json_is_true(json_object_get(brick, "doubted")))
        add_line(out,
                 "  Brick %" PRIu64 " may be an old copy, and has no vote until it has caught up.",
                 number);
    if (json_is_true(json_object_get(brick, "sole")))
        add_line(out,
                 "  Brick %" PRIu64 " is sole: only it has all changes, and it can mount alone.",
                 number);
}

static void add_change(GString *out, const json_t *change)
{
    uint64_t number = json_get_count(change, "number");
    const char *address = json_get_text(change, "address", NULL);
    g_autofree char *step = describe_change_step(change);
    if (address)
        add_line(out, "  %s is becoming brick %" PRIu64 "; %s.", address, number, step);
    else
        add_line(out, "  Brick %" PRIu64 " is being removed; %s.", number, step);
}

static void add_long_wait(GString *out, const json_t *mount)
{
    uint64_t waited = awaited_nanos(json_object_get(mount, "contention"));
    if (waited < LONG_WAIT)
        return;
    add_line(out, "  Calls have waited %s for another mount: %s", format_rough_time(waited).text,
             json_get_text(mount, "description", "?"));
    add_line(out,
             "    See `mwfsctl status` there. If it is silent, its lease-timeout ends the wait.");
}

static void add_sharing_advice(GString *out, const json_t *status)
{
    const json_t *sharing = json_object_get(status, "sharing");
    uint64_t drops = json_get_count(sharing, "times_dropped");
    uint64_t lost = json_get_count(sharing, "objects_lost");
    if (has_lapsed(status)) {
        add_line(out, "  Too few bricks have renewed this mount's lease, so its calls wait.");
        add_line(out, "    Bring the bricks or the network back, and it goes on by itself.");
    }
    if (drops > 0)
        add_line(out, "  Other mounts have dropped this one %" PRIu64 " time%s, as it was silent.",
                 drops, drops == 1 ? "" : "s");
    if (lost > 0) {
        add_line(out, "  It has lost its last changes to %" PRIu64 " file%s.", lost,
                 lost == 1 ? "" : "s");
        add_line(out, "    The log names them: `journalctl -t mwfs`. Write them again.");
    }
    const json_t *mounts = json_object_get(status, "mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++)
        add_long_wait(out, json_array_get(mounts, i));
}

void add_advice(GString *out, const json_t *status)
{
    add_sharing_advice(out, status);
    add_broken_links(out, status);
    const json_t *bricks = json_object_get(status, "bricks");
    for (size_t i = 0; i < json_array_size(bricks); i++)
        add_brick_advice(out, json_array_get(bricks, i));
    if (json_is_object(json_object_get(status, "change")))
        add_change(out, json_object_get(status, "change"));
    const json_t *refused = json_object_get(status, "refused");
    for (size_t i = 0; i < json_array_size(refused); i++) {
        const json_t *source = json_array_get(refused, i);
        add_line(out, "  Refused: brick %s %s", json_get_text(source, "address", "?"),
                 json_get_text(source, "reason", "?"));
    }
    if (json_is_true(json_object_get(status, "source_is_outdated")))
        add_line(out, "  The members have changed. SOURCE, also in fstab, should now be %s",
                 json_get_text(status, "source", "?"));
}
