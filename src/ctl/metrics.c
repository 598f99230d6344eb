// Dashboards depend on these names: add to them, and never change one.
#include "ctl/metrics.h"

#include "base/log.h"
#include "ctl/advice.h"
#include "fs/call.h"

#include <inttypes.h>

static const char *const call_names[KERNEL_CALL_TYPES] = {
    [CALL_LOOKUP] = "lookup",       [CALL_MAKE] = "create",
    [CALL_LINK] = "link",           [CALL_UNLINK] = "unlink",
    [CALL_RMDIR] = "rmdir",         [CALL_RENAME] = "rename",
    [CALL_LIST] = "readdir",        [CALL_READLINK] = "readlink",
    [CALL_GETATTR] = "getattr",     [CALL_SETATTR] = "setattr",
    [CALL_READ] = "read",           [CALL_WRITE] = "write",
    [CALL_FALLOCATE] = "fallocate", [CALL_SEEK] = "lseek",
    [CALL_GETXATTR] = "getxattr",   [CALL_LISTXATTR] = "listxattr",
    [CALL_SETXATTR] = "setxattr",   [CALL_REMOVEXATTR] = "removexattr",
    [CALL_FLUSH] = "flush",         [CALL_FSYNC] = "fsync",
    [CALL_SYNC] = "sync",           [CALL_OPEN] = "open",
    [CALL_LOCK] = "setlk",          [CALL_TEST_LOCK] = "getlk",
};

// A name that ends in _total is a counter, and any other a gauge.
typedef struct Metric {
    const char *name;
    const char *section; // of the status, or NULL
    const char *field;
    const char *help;
} Metric;

static const Metric of_the_mount[] = {
    {"healthy", NULL, "healthy", "1 if mwfsctl status would exit 0"},
    {"unconfirmed_bytes", NULL, "pending_bytes", "Answered and not confirmed"},
    {"window_bytes", "options", "window", "The limit on unconfirmed bytes"},
    {"buffered_bytes", NULL, "buffered_bytes", "In the commit buffer"},
    {"commit_buffer_bytes", "options", "commit-buffer", "The limit on buffered bytes"},
    {"waiting_calls", NULL, "waiting_calls", "Calls that have no answer yet"},
    {"bricks_needed", "quorum", "commits", "Bricks that a commit needs"},
    {"size_bytes", "space", "total_bytes", "The size of the volume"},
    {"free_bytes", "space", "free_bytes", "What the volume can still take"},
    {"free_inodes", "space", "free_inodes", "Files that the volume can still take"},
    {"blocks_sent_total", "stream", "sent", "Blocks sent in this stream"},
    {"blocks_confirmed_total", "stream", "confirmed", "Blocks confirmed in this stream"},
    {"blocks_committed_total", "stream", "committed", "Blocks committed in this stream"},
    {"blocks_resent_total", "counters", "blocks_resent", "Blocks sent again"},
    {"commit_requests_total", "counters", "commit_requests", "Commits asked for"},
    {"fuse_requests_total", "counters", "fuse_requests", "Requests from the kernel"},
    {"mounts", "sharing", "mount_count", "Mounts of the volume, this one included"},
    {"has_turn", "sharing", "has_turn", "1 if it is this mount's turn to send blocks"},
    {"lease_lapsed", "sharing", "has_lapsed", "1 if too few bricks have renewed its lease"},
    {"contending_calls", "sharing", "waiting_calls", "Calls that wait for another mount"},
    {"dropped_total", "sharing", "times_dropped", "Times that other mounts have dropped it"},
    {"objects_lost_total", "sharing", "objects_lost", "Files whose changes it has lost by that"},
};

static const Metric of_each_peer[] = {
    {"peer_leases", NULL, "leases", "Objects that the other mount has taken from this one"},
    {"peer_awaited_seconds", NULL, "awaited_seconds", "How long its answer has been awaited"},
    {"peer_asks_sent_total", NULL, "asks_sent", "Leases that this mount has asked it for"},
    {"peer_asks_received_total", NULL, "asks_received", "Leases that it has asked this one for"},
};

static const Metric of_each_brick[] = {
    {"brick_in_service", NULL, "in_service", "1 if the brick is in service"},
    {"brick_slow", NULL, "is_slow", "1 if the brick holds the others up"},
    {"brick_latency_seconds", NULL, "latency_seconds", "The round trip of a probe"},
    {"brick_lag_blocks", NULL, "lag", "Committed blocks that it has yet to apply"},
    {"brick_wanted_bytes", NULL, "wanted_bytes", "File data that it knows it lacks"},
    {"brick_link_bytes_per_second", "link", "bytes_per_second", "The speed of the link to it"},
    {"brick_link_backlog_bytes", "link", "backlog_bytes", "On the way to it"},
    {"brick_sent_bytes_total", NULL, "sent_bytes", "Sent to it by the mount itself"},
    {"brick_healed_bytes_total", NULL, "healed_bytes", "Fetched by healing since it started"},
};

json_t *latencies_to_json(const Histogram *latencies)
{
    json_t *object = json_object();
    for (unsigned type = 0; type < KERNEL_CALL_TYPES; type++) {
        json_t *counts = json_array();
        for (unsigned bucket = 0; bucket <= HISTOGRAM_BOUNDS; bucket++)
            json_array_append_new(counts, json_count(latencies[type].counts[bucket]));
        json_object_set_new(object, call_names[type],
                            json_pack("{so sf}", "counts", counts, "seconds",
                                      (double)latencies[type].sum / SECOND));
    }
    return object;
}

static char *label(const char *name, const char *value)
{
    g_autofree char *printable = printable_text(value);
    GString *text = g_string_new(printable);
    g_string_replace(text, "\\", "\\\\", 0);
    g_string_replace(text, "\"", "\\\"", 0);
    g_string_prepend(g_string_prepend(text, "=\""), name);
    return g_string_free(g_string_append_c(text, '"'), FALSE);
}

static void add_heading(GString *out, const Metric *metric)
{
    g_string_append_printf(out, "# HELP mwfs_%s %s.\n# TYPE mwfs_%s %s\n", metric->name,
                           metric->help, metric->name,
                           g_str_has_suffix(metric->name, "_total") ? "counter" : "gauge");
}

// What is not known has no sample.
static void add_sample(GString *out, const Metric *metric, const char *labels, const json_t *from)
{
    const json_t *value = json_object_get(
        metric->section ? json_object_get(from, metric->section) : from, metric->field);
    if (json_is_real(value))
        g_string_append_printf(out, "mwfs_%s{%s} %.9g\n", metric->name, labels,
                               json_real_value(value));
    else if (json_is_integer(value) || json_is_boolean(value))
        g_string_append_printf(out, "mwfs_%s{%s} %lld\n", metric->name, labels,
                               json_is_true(value) ? 1 : json_integer_value(value));
}

static void add_brick_sample(GString *out, const Metric *metric, const char *mount,
                             const json_t *status, json_t *brick)
{
    g_autoptr(json_t) facts = json_copy(brick);
    json_object_set_new(facts, "in_service", json_boolean(is_in_service(brick)));
    json_object_set_new(facts, "is_slow", json_boolean(json_get_text(brick, "slow", NULL)));
    if (is_in_service(brick))
        json_object_set_new(facts, "lag", json_count(lag_of(status, brick)));
    g_autofree char *address = label("address", json_get_text(brick, "address", ""));
    g_autofree char *labels = g_strdup_printf("%s,brick=\"%" PRIu64 "\",%s", mount,
                                              json_get_count(brick, "number"), address);
    add_sample(out, metric, labels, facts);
}

static void add_peer_sample(GString *out, const Metric *metric, const char *mount,
                            const json_t *peer)
{
    g_autofree char *id = label("peer", json_get_text(peer, "id", ""));
    g_autofree char *description = label("description", json_get_text(peer, "description", ""));
    g_autofree char *labels = g_strjoin(",", mount, id, description, NULL);
    add_sample(out, metric, labels, json_object_get(peer, "contention"));
}

#define DURATION "mwfs_call_duration_seconds"

static void add_histogram(GString *out, const char *labels, const json_t *histogram)
{
    const json_t *counts = json_object_get(histogram, "counts");
    json_int_t total = 0;
    for (unsigned bucket = 0; bucket <= HISTOGRAM_BOUNDS; bucket++) {
        total += json_integer_value(json_array_get(counts, bucket));
        g_autofree char *bound =
            bucket < HISTOGRAM_BOUNDS
                ? g_strdup_printf("%g", (double)histogram_bound(bucket) / SECOND)
                : g_strdup("+Inf");
        g_string_append_printf(out, DURATION "_bucket{%s,le=\"%s\"} %lld\n", labels, bound, total);
    }
    g_string_append_printf(out, DURATION "_sum{%s} %.9f\n" DURATION "_count{%s} %lld\n", labels,
                           json_number_value(json_object_get(histogram, "seconds")), labels, total);
}

char *metrics_to_text(const json_t *metrics)
{
    GString *out = g_string_new(NULL);
    g_autofree char *mount = label("mount", json_get_text(metrics, "mount_point", ""));
    for (size_t i = 0; i < G_N_ELEMENTS(of_the_mount); i++) {
        add_heading(out, &of_the_mount[i]);
        add_sample(out, &of_the_mount[i], mount, metrics);
    }
    const json_t *bricks = json_object_get(metrics, "bricks");
    for (size_t i = 0; i < G_N_ELEMENTS(of_each_brick); i++) {
        add_heading(out, &of_each_brick[i]);
        for (size_t k = 0; k < json_array_size(bricks); k++)
            add_brick_sample(out, &of_each_brick[i], mount, metrics, json_array_get(bricks, k));
    }
    const json_t *mounts = json_object_get(metrics, "mounts");
    for (size_t i = 0; i < G_N_ELEMENTS(of_each_peer) && json_array_size(mounts) > 1; i++) {
        add_heading(out, &of_each_peer[i]);
        for (size_t k = 0; k < json_array_size(mounts); k++)
            add_peer_sample(out, &of_each_peer[i], mount, json_array_get(mounts, k));
    }
    g_string_append(out, "# HELP " DURATION " From reading a request to answering it.\n"
                         "# TYPE " DURATION " histogram\n");
    for (unsigned type = 0; type < KERNEL_CALL_TYPES; type++) {
        g_autofree char *labels = g_strdup_printf("%s,call=\"%s\"", mount, call_names[type]);
        add_histogram(out, labels,
                      json_object_get(json_object_get(metrics, "latencies"), call_names[type]));
    }
    return g_string_free(out, FALSE);
}
