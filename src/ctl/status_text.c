#include "ctl/status_text.h"

#include "base/log.h"
#include "ctl/json.h"
#include "ctl/table.h"
#include "options.h"
#include "quantity.h"

#include <inttypes.h>
#include <string.h>

#define OPTIONS_COLUMNS 64

static const struct {
    const char *state;
    const char *cure;
} cures[] = {
    {"absent", "Bring it back. A brick daemon rejoins by itself; a directory, at the next mount."},
    {"catching-up", "Wait: `mwfsctl status --wait` returns when it is done."},
    {"behind", "Its files are out of date: read the volume only through the mount or the others."},
    {"failed", "Mend its disk or make room on it, then unmount and mount again."},
    {"fenced", "Unmount here, and use the mount that took the volume over."},
};

G_GNUC_PRINTF(2, 3) static void add_line(GString *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = printable_text(text);
    g_string_append_printf(out, "%s\n", line);
}

static bool is_in_service(const json_t *brick)
{
    return g_str_equal(json_get_text(brick, "state", ""), "in-service");
}

static void add_verdict(GString *out, const json_t *status)
{
    const json_t *bricks = json_object_get(status, "bricks");
    size_t serving = 0;
    for (size_t i = 0; i < json_array_size(bricks); i++)
        serving += is_in_service(json_array_get(bricks, i));
    size_t refused = json_array_size(json_object_get(status, "refused"));
    uint64_t needed = json_get_count(json_object_get(status, "quorum"), "commits");

    const char *verdict = json_is_true(json_object_get(status, "healthy")) ? "healthy" : "DEGRADED";
    g_autoptr(GString) detail = g_string_new(NULL);
    if (refused > 0)
        g_string_append_printf(detail, ", %zu refused", refused);
    if (serving < needed) {
        verdict = "CANNOT WRITE";
        g_string_append_printf(detail, "; writing needs %" PRIu64, needed);
    }
    add_line(out, "%s: %s, %zu of %zu bricks in service%s",
             json_get_text(status, "mount_point", "?"), verdict, serving, json_array_size(bricks),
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
    add_fill(table, "window", json_get_count(status, "pending_bytes"),
             json_get_count(options, "window"));
    add_fill(table, "commit buffer", json_get_count(status, "buffered_bytes"),
             json_get_count(options, "commit-buffer"));
    table_add(table, "waiting calls");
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

static void add_brick_row(Table *table, const json_t *brick, uint64_t committed)
{
    table_add(table, "%" PRIu64, json_get_count(brick, "number"));
    table_add(table, "%s", json_get_text(brick, "state", "?"));
    if (is_in_service(brick)) {
        double latency = json_number_value(json_object_get(brick, "latency_seconds")) * SECOND;
        bool measured = latency >= 1 && latency < (double)NEVER;
        uint64_t applied = json_get_count(brick, "applied");
        table_add(table, "%" PRIu64, json_get_count(brick, "rank"));
        table_add(table, "%s", measured ? format_rough_time((uint64_t)latency).text : "-");
        table_add(table, "%" PRIu64, committed - MIN(applied, committed));
    } else {
        table_add(table, "-");
        table_add(table, "-");
        table_add(table, "-");
    }
    table_add(table, "%s", format_rough_size(json_get_count(brick, "sent_bytes")).text);
    table_add(table, "%s", json_get_text(brick, "address", "-"));
}

static void add_bricks(GString *out, const json_t *status)
{
    static const char *const headings[] = {"BRICK", "STATE", "RANK",   "LATENCY",
                                           "LAG",   "SENT",  "ADDRESS"};
    g_autoptr(Table) table = table_new(G_N_ELEMENTS(headings));
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
        table_add(table, "%s", headings[i]);
    const json_t *bricks = json_object_get(status, "bricks");
    uint64_t committed = json_get_count(json_object_get(status, "stream"), "committed");
    for (size_t i = 0; i < json_array_size(bricks); i++)
        add_brick_row(table, json_array_get(bricks, i), committed);
    table_render(table, out);
}

// Each pair once, whichever of the two has noticed.
static void add_broken_links(GString *out, const json_t *status)
{
    const json_t *bricks = json_object_get(status, "bricks");
    BrickSet broken[MAX_BRICKS + 1] = {0};
    for (size_t i = 0; i < MIN(json_array_size(bricks), MAX_BRICKS); i++) {
        const json_t *brick = json_array_get(bricks, i);
        const json_t *others = json_object_get(brick, "unreachable");
        for (size_t k = 0; is_in_service(brick) && k < json_array_size(others); k++) {
            size_t other = (size_t)json_integer_value(json_array_get(others, k));
            if (other >= 1 && other <= MAX_BRICKS)
                broken[MIN(i + 1, other)] |= brick_bit((BrickNumber)MAX(i + 1, other));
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

static void add_advice(GString *out, const json_t *status)
{
    const json_t *bricks = json_object_get(status, "bricks");
    for (size_t i = 0; i < json_array_size(bricks); i++) {
        const json_t *brick = json_array_get(bricks, i);
        if (is_in_service(brick))
            continue;
        add_line(out, "  Brick %" PRIu64 " is out: %s", json_get_count(brick, "number"),
                 json_get_text(brick, "reason", "?"));
        for (size_t k = 0; k < G_N_ELEMENTS(cures); k++) {
            if (g_str_equal(json_get_text(brick, "state", ""), cures[k].state))
                add_line(out, "    %s", cures[k].cure);
        }
    }
    const json_t *refused = json_object_get(status, "refused");
    for (size_t i = 0; i < json_array_size(refused); i++) {
        const json_t *source = json_array_get(refused, i);
        add_line(out, "  Refused: brick %s %s", json_get_text(source, "address", "?"),
                 json_get_text(source, "reason", "?"));
    }
}

char *status_to_text(const json_t *status)
{
    GString *out = g_string_new(NULL);
    add_verdict(out, status);
    add_summary(out, status);
    g_string_append_c(out, '\n');
    add_bricks(out, status);
    add_broken_links(out, status);
    if (!json_is_true(json_object_get(status, "healthy"))) {
        g_string_append_c(out, '\n');
        add_advice(out, status);
    }
    return g_string_free(out, FALSE);
}
