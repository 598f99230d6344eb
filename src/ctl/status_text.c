#include "ctl/status_text.h"

#include "base/log.h"
#include "ctl/advice.h"
#include "ctl/json.h"
#include "ctl/table.h"
#include "options/options.h"
#include "options/quantity.h"

#include <inttypes.h>
#include <string.h>

#define OPTIONS_COLUMNS 64

// With every brick in service.
static const char *verdict_on_all(const json_t *status)
{
    const json_t *bricks = json_object_get(status, "bricks");
    if (json_is_true(json_object_get(status, "healthy")))
        return "healthy";
    for (size_t i = 0; i < json_array_size(bricks); i++)
        if (lacks_source(json_object_get(json_array_get(bricks, i), "heal")))
            return "DAMAGED";
    if (json_is_object(json_object_get(status, "change")))
        return "CHANGING";
    bool has_refused = json_array_size(json_object_get(status, "refused")) > 0 &&
                       !json_is_true(json_object_get(status, "source_is_outdated"));
    return has_refused ? "DEGRADED" : "HEALING";
}

static void add_verdict(GString *out, const json_t *status)
{
    const json_t *bricks = json_object_get(status, "bricks");
    size_t serving = 0;
    for (size_t i = 0; i < json_array_size(bricks); i++)
        serving += is_in_service(json_array_get(bricks, i));
    size_t refused = json_array_size(json_object_get(status, "refused"));
    uint64_t needed = json_get_count(json_object_get(status, "quorum"), "commits");

    const char *verdict = serving == json_array_size(bricks) ? verdict_on_all(status) : "DEGRADED";
    g_autoptr(GString) detail = g_string_new(NULL);
    if (refused > 0)
        g_string_append_printf(detail, ", %zu refused", refused);
    if (serving < needed) {
        verdict = "CANNOT WRITE";
        g_string_append_printf(detail, "; writing needs %" PRIu64, needed);
    }
    if (has_lapsed(status)) {
        verdict = "CUT OFF";
        g_string_append(detail, "; its lease has lapsed");
    }
    uint64_t lost = json_get_count(json_object_get(status, "sharing"), "objects_lost");
    if (lost > 0)
        g_string_append_printf(detail, "; LOST CHANGES to %" PRIu64 " file%s", lost,
                               lost == 1 ? "" : "s");
    bool is_healthy = json_is_true(json_object_get(status, "healthy"));
    g_autofree char *mount_point = printable_text(json_get_text(status, "mount_point", "?"));
    g_string_append_printf(out, "%s: ", mount_point);
    append_coloured(out, is_healthy ? COLOUR_GOOD : COLOUR_BAD, verdict);
    add_line(out, ", %zu of %zu bricks in service%s", serving, json_array_size(bricks),
             detail->str);
}

static void add_fill(Table *table, const char *label, uint64_t used, uint64_t limit)
{
    table_add(table, "%s", label);
    table_add(table, "%s of %s", format_rough_size(used).text, format_rough_size(limit).text);
}

static void add_options(Table *table, const json_t *options)
{
    g_auto(GStrv) settings = options_describe(options);
    for (char **setting = settings; *setting;) {
        table_add(table, "%s", setting == settings ? "options" : "");
        g_autoptr(GString) line = g_string_new(*setting++);
        while (*setting && line->len + strlen(*setting) < OPTIONS_COLUMNS)
            g_string_append_printf(line, " %s", *setting++);
        table_add(table, "%s", line->str);
    }
}

static void add_summary(GString *out, const json_t *status)
{
    const json_t *options = json_object_get(status, "options");
    const json_t *stream = json_object_get(status, "stream");
    const json_t *quorum = json_object_get(status, "quorum");
    const json_t *space = json_object_get(status, "space");
    g_autoptr(Table) table = table_new(2);
    add_fill(table, "unconfirmed", json_get_count(status, "pending_bytes"),
             json_get_count(options, "window"));
    add_fill(table, "commit buffer", json_get_count(status, "buffered_bytes"),
             json_get_count(options, "commit-buffer"));
    table_add(table, "waiting calls");
    uint64_t contending = json_get_count(json_object_get(status, "sharing"), "waiting_calls");
    if (contending > 0)
        table_add(table, "%" PRIu64 ", %" PRIu64 " for other mounts",
                  json_get_count(status, "waiting_calls"), contending);
    else
        table_add(table, "%" PRIu64, json_get_count(status, "waiting_calls"));
    table_add(table, "blocks");
    table_add(table, "%" PRIu64 " sent, %" PRIu64 " confirmed, %" PRIu64 " committed",
              json_get_count(stream, "sent"), json_get_count(stream, "confirmed"),
              json_get_count(stream, "committed"));
    table_add(table, "bricks needed");
    table_add(table, "%" PRIu64 " to confirm, %" PRIu64 " to commit",
              json_get_count(quorum, "confirms"), json_get_count(quorum, "commits"));
    add_fill(table, "free space", json_get_count(space, "free_bytes"),
             json_get_count(space, "total_bytes"));
    table_add(table, "volume");
    table_add(table, "%s, stream %" PRIu64 ", pid %" PRIu64, json_get_text(status, "volume", "?"),
              json_get_count(stream, "id"), json_get_count(status, "pid"));
    add_options(table, options);
    table_render(table, out);
}

static void add_link(Table *table, const json_t *link)
{
    uint64_t speed = json_get_count(link, "bytes_per_second");
    if (!json_is_object(link))
        table_add(table, "-");
    else if (!json_is_true(json_object_get(link, "up")))
        table_add(table, "down");
    else if (speed == 0)
        table_add(table, "up");
    else
        table_add(table, "%s/s", format_rough_size(speed).text);
}

static void add_brick_row(Table *table, const json_t *status, const json_t *brick)
{
    table_add(table, "%" PRIu64, json_get_count(brick, "number"));
    table_add(table, "%s", json_get_text(brick, "state", "?"));
    table_colour(table, is_in_service(brick) ? COLOUR_GOOD : COLOUR_BAD);
    if (is_in_service(brick)) {
        double latency = json_number_value(json_object_get(brick, "latency_seconds")) * SECOND;
        bool measured = latency >= 1 && latency < (double)NEVER;
        table_add(table, "%" PRIu64, json_get_count(brick, "rank"));
        table_add(table, "%s", measured ? format_rough_time((uint64_t)latency).text : "-");
        table_add(table, "%" PRIu64, lag_of(status, brick));
    } else {
        table_add(table, "-");
        table_add(table, "-");
        table_add(table, "-");
    }
    table_add(table, "%s", format_rough_size(json_get_count(brick, "sent_bytes")).text);
    add_link(table, json_object_get(brick, "link"));
    table_add(table, "%s", json_get_text(brick, "address", "-"));
}

static void add_bricks(GString *out, const json_t *status)
{
    static const char *const headings[] = {"BRICK", "STATE", "RANK", "LATENCY",
                                           "LAG",   "SENT",  "LINK", "ADDRESS"};
    g_autoptr(Table) table = table_new(G_N_ELEMENTS(headings));
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
        table_add(table, "%s", headings[i]);
    const json_t *bricks = json_object_get(status, "bricks");
    for (size_t i = 0; i < json_array_size(bricks); i++)
        add_brick_row(table, status, json_array_get(bricks, i));
    table_render(table, out);
}

static void add_mount_row(Table *table, const json_t *mount)
{
    static const char *const counts[] = {"leases", "asks_sent", "asks_received"};
    const json_t *contention = json_object_get(mount, "contention");
    bool is_other = json_is_object(contention);
    table_add(table, "%s", is_other ? "other" : "this");
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        if (is_other)
            table_add(table, "%" PRIu64, json_get_count(contention, counts[i]));
        else
            table_add(table, "-");
    }
    uint64_t waited = awaited_nanos(contention);
    table_add(table, "%s", waited > 0 ? format_rough_time(waited).text : "-");
    table_add(table, "%s", json_get_text(mount, "description", "-"));
}

static void add_mounts(GString *out, const json_t *mounts)
{
    static const char *const headings[] = {"MOUNT", "LEASES", "ASKED", "ASKS", "WAIT", "WHERE"};
    g_autoptr(Table) table = table_new(G_N_ELEMENTS(headings));
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
        table_add(table, "%s", headings[i]);
    for (size_t i = 0; i < json_array_size(mounts); i++)
        add_mount_row(table, json_array_get(mounts, i));
    table_render(table, out);
}

char *status_to_text(const json_t *status)
{
    GString *out = g_string_new(NULL);
    add_verdict(out, status);
    add_summary(out, status);
    g_string_append_c(out, '\n');
    add_bricks(out, status);
    const json_t *mounts = json_object_get(status, "mounts");
    if (json_array_size(mounts) > 1) {
        g_string_append_c(out, '\n');
        add_mounts(out, mounts);
    }
    g_autoptr(GString) advice = g_string_new(NULL);
    add_advice(advice, status);
    if (advice->len > 0)
        g_string_append_printf(out, "\n%s", advice->str);
    return g_string_free(out, FALSE);
}
