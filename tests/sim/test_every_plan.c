// Every legal N, S, R and W, as chain and as star, through the real replica and bricks. There are
// too many for the whole simulator, so here no time passes, disks do nothing, and messages arrive
// in a random order. Without time there is no probe, so the routes alone must do the work.
#include "brick/brick.h"
#include "check_main.h"
#include "host_id.h"
#include "replica/plan.h"
#include "replica/replica.h"
#include "world.h"

#define MOUNT FIRST_MOUNT_PEER

// A message, or else a job that goes back to its brick.
typedef struct Event {
    PeerId from;
    PeerId to;
    Message *message;
    Job *job;
} Event;

static World *world;
static ReplicaConfig config;
static PeerId peers[MOUNT + 1]; // each is its own index, for a callback's context
static Replica *replica;
static Brick *bricks[MAX_BRICKS + 1];
static GArray *events;
static BrickSet holders[MAX_BRICKS + 1]; // by block number
static unsigned copies_from_mount;

#define REQUIRE_OF_PLAN(condition)                                                                 \
    REQUIRE(condition, "N=%u S=%u R=%u W=%u chain=%d: not %s", config.bricks, config.sequences,    \
            config.redundancy, config.confirms, config.chain, #condition)

static void post_message(void *context, PeerId to, const Message *message)
{
    g_array_append_vals(events, &(Event){*(PeerId *)context, to, message_copy(message), NULL}, 1);
}

static void post_job(void *context, Job *job)
{
    g_array_append_vals(events, &(Event){.to = *(PeerId *)context, .job = job}, 1);
}

static void deliver_to_brick(Event event)
{
    if (event.message->block) {
        BrickSet *holding = &holders[event.message->block->position.block];
        REQUIRE_OF_PLAN(!(*holding & brick_bit(event.to)));
        *holding |= brick_bit(event.to);
        copies_from_mount += event.from == MOUNT;
    }
    brick_receive(bricks[event.to], event.from, event.message);
}

static void deliver_to_mount(Event event)
{
    BlockNumber number = replica_positions(replica).confirmed;
    replica_receive(replica, event.from, event.message);
    while (number < replica_positions(replica).confirmed)
        REQUIRE_OF_PLAN(brick_set_size(holders[++number]) >= config.confirms);
}

static void run_until_quiet(void)
{
    while (events->len > 0) {
        guint index = g_rand_int(world->random) % events->len;
        Event event = g_array_index(events, Event, index);
        g_array_remove_index_fast(events, index);
        if (event.job) {
            brick_job_done(bricks[event.to], event.job);
            continue;
        }
        (event.to == MOUNT ? deliver_to_mount : deliver_to_brick)(event);
        message_free(event.message);
    }
}

static Links links_of(PeerId peer)
{
    peers[peer] = peer;
    return (Links){.send = post_message, .context = &peers[peer]};
}

static void open_stream(void)
{
    Members members = first_members(config.bricks);
    g_autoptr(GArray) no_blocks = g_array_new(FALSE, FALSE, sizeof(JournalBlock));
    FOR_EACH_BRICK (brick, brick_set_all(config.bricks))
        bricks[brick] = brick_new(
            &(BrickConfig){
                .identity = {.id = uuid_of_host(brick), .number = brick, .members = members},
                .clock = &world->clock,
                .links = links_of(brick),
                .disk = {post_job, &peers[brick]}},
            &(DiskImage){.blocks = no_blocks});
    run_until_quiet();
    replica = replica_new(&(ReplicaSetup){.config = config,
                                          .members = members,
                                          .token = 1,
                                          .clock = &world->clock,
                                          .links = links_of(MOUNT)});
    run_until_quiet();
    REQUIRE_OF_PLAN(replica_state(replica) == REPLICA_OPEN);
}

// Blocks that leave together take one sequence each.
static void check_plan(void)
{
    open_stream();
    unsigned blocks = MAX(config.sequences, 1);
    copies_from_mount = 0;
    for (BlockNumber number = 1; number <= blocks; number++) {
        g_autoptr(Block) block =
            block_begin((Position){replica_terms(replica).id, number}, (Position){0}, 0);
        block_finish(block, true);
        holders[number] = 0;
        replica_send(replica, block, false);
    }
    run_until_quiet();

    REQUIRE_OF_PLAN(replica_positions(replica).confirmed == blocks);
    REQUIRE_OF_PLAN(copies_from_mount ==
                    blocks * (config.sequences ? config.redundancy : config.bricks));
    for (BlockNumber number = 1; number <= blocks; number++)
        REQUIRE_OF_PLAN(holders[number] == brick_set_all(config.bricks));
    replica_free(replica);
    FOR_EACH_BRICK (brick, brick_set_all(config.bricks))
        brick_free(bricks[brick]);
}

static void check_each_confirms(void)
{
    for (config.confirms = 1; config.confirms <= config.bricks; config.confirms++) {
        config.min_confirms = config.confirms;
        config.chain = true;
        check_plan();
        config.chain = false;
        check_plan();
    }
}

START_TEST(each_brick_gets_each_block_once_and_confirmed_means_w_holders)
{
    world = world_new((uint32_t)_i, NULL);
    events = g_array_new(FALSE, FALSE, sizeof(Event));
    config = (ReplicaConfig){.bricks = (unsigned)_i, .brick_timeout = SECOND};
    for (config.sequences = 0; config.sequences <= config.bricks; config.sequences++)
        for (config.redundancy = 1; config.redundancy <= max_redundancy(config.sequences);
             config.redundancy++)
            check_each_confirms();
    g_array_unref(events);
    world_free(world);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_brick_gets_each_block_once_and_confirmed_means_w_holders, 1,
                        MAX_BRICKS + 1);
}
