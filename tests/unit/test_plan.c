#include "check_main.h"

#include "replica/plan.h"

#include <glib.h>

#define SEED 7411
// Up to here every set of bricks out is tried; above it, a sample of each size.
#define EXHAUSTIVE_BRICKS 8
#define SAMPLES_OF_EACH_SIZE 2

static ReplicaConfig config_of(unsigned bricks, unsigned sequences, unsigned redundancy,
                               unsigned confirms)
{
    return (ReplicaConfig){.bricks = bricks,
                           .sequences = sequences,
                           .redundancy = redundancy,
                           .confirms = confirms,
                           .min_confirms = confirms};
}

static Plan plan_without(const ReplicaConfig *config, BrickSet out)
{
    Ranking ranking = rank_bricks(brick_set_all(config->bricks) & ~out, config->map, NULL);
    return plan_routes(config, &ranking);
}

// "1>24/2" enters at brick 1, with duty 2 and 4, and count 2. A bar ends a sequence.
static void assert_routes(Plan plan, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const Route *route = plan.routes; route < plan.routes + plan.route_count; route++) {
        g_string_append(text, route == plan.routes ? "" : " |");
        for (unsigned i = 0; i < route->entry_count; i++) {
            const RouteEntry *entry = &route->entries[i];
            g_string_append_printf(text, " %u%s", entry->brick, entry->duty ? ">" : "");
            FOR_EACH_BRICK (brick, entry->duty)
                g_string_append_printf(text, "%u", brick);
            g_string_append_printf(text, "/%u", entry->count);
        }
    }
    ck_assert_str_eq(g_strchug(text->str), expected);
}

static void assert_ranking(Ranking ranking, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned rank = 0; rank < ranking.count; rank++)
        g_string_append_printf(text, " %u", ranking.bricks[rank]);
    ck_assert_str_eq(g_strchug(text->str), expected);
}

static const struct {
    unsigned bricks, sequences, redundancy, confirms;
    const char *routes;
} known_plans[] = {
    {3, 3, 2, 3, "1>2/2 3/1 | 1>3/2 2/1 | 2>1/2 3/1"},
    {4, 2, 2, 2, "1>2/1 3>4/1 | 2>1/1 4>3/1"},
    {4, 4, 2, 4, "1>2/2 3>4/2 | 1>2/2 3>4/2 | 2>1/2 4>3/2 | 2>1/2 4>3/2"},
    {7, 3, 2, 5, "1>245/3 3>67/3 | 1>345/3 2>67/3 | 2>145/3 3>67/3"},
    {7, 7, 2, 7,
     "1>234/4 7>56/3 | 1>345/4 2>67/3 | 2>145/4 3>67/3 | 3>125/4 4>67/3 | 4>123/4 5>67/3 | "
     "5>123/4 6>47/3 | 6>123/4 7>45/3"},
    {1, 1, 1, 1, "1/1"},
    {3, 0, 1, 2, "1/1 2/1 3/1"},
    {3, 1, 1, 2, "1>23/2"},
    {3, 3, 1, 2, "1>23/2 | 2>13/2 | 3>12/2"},
    // An even S is a ladder where there are too few bricks for the board, or R does not divide it.
    {3, 2, 2, 2, "1>3/1 2/1 | 1>3/1 2/1"},
    {8, 8, 3, 1,
     "1>23/1 7>45/1 8>6/1 | 1>34/1 2>56/1 8>7/1 | 1>45/1 2>67/1 3>8/1 | 2>15/1 3>67/1 4>8/1 | "
     "3>12/1 4>67/1 5>8/1 | 4>12/1 5>37/1 6>8/1 | 5>12/1 6>34/1 7>8/1 | 6>12/1 7>34/1 8>5/1"},
    {6, 4, 3, 3, "1>2/1 3>4/1 5>6/1 | 1>2/1 3>4/1 5>6/1 | 2>1/1 4>3/1 6>5/1 | 2>1/1 4>3/1 6>5/1"},
};

START_TEST(the_known_plans_come_out)
{
    ReplicaConfig config = config_of(known_plans[_i].bricks, known_plans[_i].sequences,
                                     known_plans[_i].redundancy, known_plans[_i].confirms);
    assert_routes(plan_without(&config, 0), known_plans[_i].routes);
}
END_TEST

START_TEST(the_map_ranks_before_latency_does)
{
    const Nanos latencies[] = {1, 40, 20, 900, 800, 30, 20};
    assert_ranking(rank_bricks(brick_set_all(7), 0x58001, NULL), "4 5 2 3 6 7 1");
    assert_ranking(rank_bricks(brick_set_all(7), 0x58001, latencies), "4 5 3 7 6 2 1");
    assert_ranking(rank_bricks(brick_set_all(7), 0, latencies), "1 3 7 6 2 5 4");
    assert_ranking(rank_bricks(brick_set_all(7) & ~brick_bit(4), 0x58001, NULL), "5 2 3 6 7 1");
    assert_ranking(rank_bricks(brick_bit(1) | brick_bit(16), UINT64_C(0xf) << 60, NULL), "16 1");
    assert_ranking(rank_bricks(0, 0, NULL), "");
}
END_TEST

START_TEST(priority_one_is_outside_the_default_sequences)
{
    ck_assert_uint_eq(default_sequences(7, 0), 7);
    ck_assert_uint_eq(default_sequences(7, 0x58001), 6);
    ck_assert_uint_eq(default_sequences(2, 0x11), 1);

    ReplicaConfig config = config_of(3, 2, 1, 1);
    config.map = 0x201;
    assert_routes(plan_without(&config, 0), "3>12/1 | 2>13/1");
}
END_TEST

START_TEST(routes_shrink_and_confirms_fall_while_bricks_are_out)
{
    ReplicaConfig config = config_of(5, 5, 3, 4);
    config.min_confirms = 2;
    static const struct {
        BrickSet out;
        unsigned confirms, commits;
        const char *routes;
    } steps[] = {
        {0x03, 3, 3, "3>4/2 5/1 | 3>5/2 4/1 | 4>3/2 5/1"},
        {0x13, 2, 3, "3/1 4/1 | 3/1 4/1"},
        {0x17, 2, 3, "4/1"},
        {0x1f, 2, 3, ""},
    };
    ck_assert_uint_eq(plan_without(&config, 0x01).commits, 4);
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        Plan plan = plan_without(&config, steps[i].out);
        ck_assert_uint_eq(plan.confirms, steps[i].confirms);
        ck_assert_uint_eq(plan.commits, steps[i].commits);
        assert_routes(plan, steps[i].routes);
    }
}
END_TEST

// These return the rule that is broken, or NULL: Check's own assertions cost a system call each.
static const char *fault_in_route(const Route *route, BrickSet serving, unsigned confirms)
{
    BrickSet reached = 0;
    unsigned counted = 0;
    for (unsigned i = 0; i < route->entry_count; i++) {
        const RouteEntry *entry = &route->entries[i];
        BrickSet holders = brick_bit(entry->brick) | entry->duty;
        if ((reached & holders) || (entry->duty & brick_bit(entry->brick)))
            return "a brick gets the block twice";
        if (entry->count < 1 || entry->count > brick_set_size(holders))
            return "a count cannot be reached";
        if ((entry->count - 1) * route->entry_count >= confirms)
            return "a count is above its share";
        unsigned better = brick_set_size(route->entries[i ? i - 1 : 0].duty);
        unsigned best = brick_set_size(route->entries[0].duty);
        if (brick_set_size(entry->duty) > better || brick_set_size(entry->duty) + 1 < best)
            return "the duties are dealt unevenly";
        reached |= holders;
        counted += entry->count;
    }
    if (reached != serving)
        return "the block does not reach exactly the bricks in service";
    return counted < MIN(confirms, brick_set_size(serving)) ? "the counts fall short of W" : NULL;
}

static const char *fault_in_plan(const ReplicaConfig *config, const Ranking *ranking,
                                 BrickSet serving)
{
    Plan plan = plan_routes(config, ranking);
    unsigned count = ranking->count;
    if (plan.confirms != CLAMP(count, config->min_confirms, config->confirms))
        return "W is wrong";
    if (plan.commits != MAX(plan.confirms, (config->bricks + 1) / 2))
        return "C is wrong";
    if (plan.route_count != MIN(MAX(config->sequences, 1), count))
        return "S is wrong";

    unsigned entries =
        config->sequences ? MIN(config->redundancy, plan.route_count / 2 + 1) : count;
    BrickSet entered = 0;
    for (const Route *route = plan.routes; route < plan.routes + plan.route_count; route++) {
        const char *fault = fault_in_route(route, serving, plan.confirms);
        if (fault || route->entry_count != entries)
            return fault ? fault : "R is wrong";
        for (unsigned i = 0; i < entries; i++)
            entered |= brick_bit(route->entries[i].brick);
    }
    unsigned entered_count = brick_set_size(entered);
    for (unsigned rank = 0; rank < entered_count; rank++) {
        if (!(entered & brick_bit(ranking->bricks[rank])))
            return "the entries are not the best bricks";
    }
    return entered_count < plan.route_count ? "fewer than S bricks are entries" : NULL;
}

static void check_every_config(unsigned bricks, BrickSet serving, GRand *random)
{
    uint64_t map = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    Ranking ranking = rank_bricks(serving, map, NULL);
    for (unsigned s = 0; s <= bricks; s++) {
        ck_assert_uint_eq(max_redundancy(s), s / 2 + 1);
        for (unsigned r = 1; r <= max_redundancy(s); r++) {
            for (unsigned w = 1; w <= bricks; w++) {
                ReplicaConfig config = config_of(bricks, s, r, w);
                config.min_confirms = 1 + g_rand_int(random) % w;
                const char *fault = fault_in_plan(&config, &ranking, serving);
                if (fault)
                    ck_abort_msg("N=%u S=%u R=%u W=%u K=%u, in service %#x: %s", bricks, s, r, w,
                                 config.min_confirms, serving, fault);
            }
        }
    }
}

START_TEST(every_legal_plan_keeps_the_rules)
{
    unsigned bricks = (unsigned)_i;
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    if (bricks <= EXHAUSTIVE_BRICKS) {
        for (BrickSet serving = 0; serving <= brick_set_all(bricks); serving++)
            check_every_config(bricks, serving, random);
        return;
    }
    for (unsigned size = 0; size <= bricks; size++) {
        for (unsigned sample = 0; sample < SAMPLES_OF_EACH_SIZE; sample++) {
            BrickSet serving = 0;
            while (brick_set_size(serving) < size)
                serving |= brick_bit(1 + g_rand_int(random) % bricks);
            check_every_config(bricks, serving, random);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_known_plans_come_out, 0, G_N_ELEMENTS(known_plans));
    tcase_add_test(tests, the_map_ranks_before_latency_does);
    tcase_add_test(tests, priority_one_is_outside_the_default_sequences);
    tcase_add_test(tests, routes_shrink_and_confirms_fall_while_bricks_are_out);
    tcase_add_loop_test(tests, every_legal_plan_keeps_the_rules, 1, MAX_BRICKS + 1);
}
