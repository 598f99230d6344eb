#include "ctl/plan_report.h"

#include "ctl/json.h"
#include "ctl/table.h"
#include "replica/plan.h"

typedef struct Outlook {
    Ranking ranking;
    Plan plan;
    unsigned mount_copies; // bytes sent for each byte written
    unsigned brick_copies;
    unsigned out_while_writing; // how many bricks may be
    unsigned out_while_mounting;
} Outlook;

static unsigned spare_for_writing(const ReplicaConfig *config, Ranking ranking)
{
    unsigned spare = 0;
    for (ranking.count--; plan_routes(config, &ranking).commits <= ranking.count; ranking.count--)
        spare++;
    return spare;
}

static Outlook outlook_of(const ReplicaConfig *config)
{
    Outlook outlook = {.ranking = rank_bricks(brick_set_all(config->bricks), config->map, NULL)};
    outlook.plan = plan_routes(config, &outlook.ranking);
    outlook.mount_copies = outlook.plan.routes[0].entry_count;
    outlook.brick_copies = config->bricks - outlook.mount_copies;
    outlook.out_while_writing = spare_for_writing(config, outlook.ranking);
    // A mount opens its stream on a majority or on the sole brick, and then has to write to it.
    unsigned quorum = config->bricks == 2 ? 1 : majority_of(config->bricks);
    outlook.out_while_mounting = MIN(config->bricks - quorum, outlook.out_while_writing);
    return outlook;
}

static json_t *route_to_json(const Route *route)
{
    json_t *entries = json_array();
    for (unsigned i = 0; i < route->entry_count; i++) {
        const RouteEntry *entry = &route->entries[i];
        json_t *duty = json_array();
        FOR_EACH_BRICK (brick, entry->duty)
            json_array_append_new(duty, json_count(brick));
        json_array_append_new(entries, json_pack("{si so si}", "brick", (int)entry->brick, "duty",
                                                 duty, "count", (int)entry->count));
    }
    return json_pack("{so}", "entries", entries);
}

static json_t *tolerance_to_json(const Outlook *outlook)
{
    json_t *object = json_object();
    json_object_set_new(object, "writing", json_count(outlook->out_while_writing));
    json_object_set_new(object, "mounting", json_count(outlook->out_while_mounting));
    json_object_set_new(object, "confirmed", json_count(outlook->plan.confirms - 1));
    json_object_set_new(object, "committed", json_count(outlook->plan.commits - 1));
    return object;
}

json_t *plan_to_json(const Options *options)
{
    Outlook outlook = outlook_of(&options->replica);
    json_t *ranking = json_array();
    for (unsigned rank = 0; rank < outlook.ranking.count; rank++)
        json_array_append_new(ranking, json_count(outlook.ranking.bricks[rank]));
    json_t *routes = json_array();
    for (unsigned i = 0; i < outlook.plan.route_count; i++)
        json_array_append_new(routes, route_to_json(&outlook.plan.routes[i]));

    json_t *object = json_object();
    json_object_set_new(object, "brick_count", json_count(options->replica.bricks));
    json_object_set_new(object, "options", options_to_json(options));
    json_object_set_new(object, "quorum",
                        json_pack("{si si}", "confirms", (int)outlook.plan.confirms, "commits",
                                  (int)outlook.plan.commits));
    json_object_set_new(object, "ranking", ranking);
    json_object_set_new(object, "routes", routes);
    json_object_set_new(object, "sent_per_byte",
                        json_pack("{si si}", "mount", (int)outlook.mount_copies, "bricks",
                                  (int)outlook.brick_copies));
    json_object_set_new(object, "failures_tolerated", tolerance_to_json(&outlook));
    return object;
}

static void add_route_cell(Table *table, const Route *route, BrickNumber brick)
{
    g_autoptr(GString) cell = g_string_new(NULL);
    for (unsigned i = 0; i < route->entry_count; i++) {
        const RouteEntry *entry = &route->entries[i];
        if (entry->duty & brick_bit(brick))
            g_string_printf(cell, "via %u", entry->brick);
        if (entry->brick != brick)
            continue;
        g_string_printf(cell, "in(%u)", entry->count);
        const char *separator = " > ";
        FOR_EACH_BRICK (next, entry->duty) {
            g_string_append_printf(cell, "%s%u", separator, next);
            separator = ",";
        }
    }
    table_add(table, "%s", cell->str);
}

static void add_routes(GString *out, const Outlook *outlook, bool is_direct)
{
    const Plan *plan = &outlook->plan;
    unsigned ranks[MAX_BRICKS] = {0};
    for (unsigned rank = 0; rank < outlook->ranking.count; rank++)
        ranks[outlook->ranking.bricks[rank] - 1] = rank + 1;

    g_autoptr(Table) table = table_new(2 + plan->route_count);
    table_add(table, "BRICK");
    table_add(table, "RANK");
    for (unsigned i = 0; i < plan->route_count; i++) {
        if (is_direct)
            table_add(table, "EVERY BLOCK");
        else
            table_add(table, "S%u", i + 1);
    }
    FOR_EACH_BRICK (brick, brick_set_all(outlook->ranking.count)) {
        table_add(table, "%u", brick);
        table_add(table, "%u", ranks[brick - 1]);
        for (unsigned i = 0; i < plan->route_count; i++)
            add_route_cell(table, &plan->routes[i], brick);
    }
    table_render(table, out);
    g_string_append(out, "\n  in(C) > B,...  the mount sends it the block; it passes that on to "
                         "bricks B,\n"
                         "                 and reports when C bricks hold it\n"
                         "  via B          it is in the duty of brick B\n");
}

static void add_figure(Table *table, const char *label, unsigned figure)
{
    table_add(table, "%s", label);
    table_add(table, "%u", figure);
}

static void add_figures(GString *out, const Outlook *outlook)
{
    g_autoptr(Table) sent = table_new(2);
    add_figure(sent, "by the mount", outlook->mount_copies);
    add_figure(sent, "between bricks", outlook->brick_copies);
    g_string_append(out, "\nBytes sent for each byte written\n");
    table_render(sent, out);

    g_autoptr(Table) failures = table_new(2);
    add_figure(failures, "bricks out, and writing goes on", outlook->out_while_writing);
    add_figure(failures, "bricks out, and the volume mounts", outlook->out_while_mounting);
    add_figure(failures, "bricks lost with the mount, and confirmed data survives",
               outlook->plan.confirms - 1);
    add_figure(failures, "disks lost in a power cut, and committed data survives",
               outlook->plan.commits - 1);
    g_string_append(out, "\nFailures tolerated\n");
    table_render(failures, out);
}

char *plan_to_text(const Options *options)
{
    const ReplicaConfig *config = &options->replica;
    Outlook outlook = outlook_of(config);
    GString *out = g_string_new(NULL);
    g_string_printf(out,
                    "%u brick%s with multi-write=%u,redundancy=%u,confirms=%u,min-confirms=%u,"
                    "chain=%s\n\n",
                    config->bricks, config->bricks == 1 ? "" : "s", config->sequences,
                    config->redundancy, config->confirms, config->min_confirms,
                    config->chain ? "on" : "off");
    add_routes(out, &outlook, config->sequences == 0);
    add_figures(out, &outlook);
    return g_string_free(out, FALSE);
}
