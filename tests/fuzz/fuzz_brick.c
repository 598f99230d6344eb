// Senseless messages for a whole brick, on its real journal and store. It may leave service, but
// must not crash, hang, send what no link would take, or touch what is outside its directory.
#include "choices.h"
#include "host/hosted_brick.h"
#include "nonsense.h"
#include "samples.h"
#include "scratch.h"
#include "senseless_message.h"
#include "stepped_host.h"
#include "target.h"
#include "wire/frame.h"
#include "wire/message_codec.h"

#define SEEDS 120
#define MAX_STEPS 200
// No step gives the disk this much to do.
#define MAX_ROUNDS_TO_SETTLE 2000

static Reactor reactor;
static HostedBrick *hosted;
static bool is_inside_mount;
static BrickSet links_down;

static bool is_well_formed(const Message *message)
{
    uint8_t fields[MAX_FRAME_FIELD_BYTES];
    Message copy = *message;
    Codec writer = codec_writer(fields, sizeof fields);
    codec_message(&writer, &copy, message_bulk_kind(message));
    Codec reader = codec_reader((Bytes){fields, writer.at});
    codec_message(&reader, memset(&copy, 0, sizeof copy), message_bulk_kind(message));
    const Block *block = message->block;
    g_autoptr(Block) parsed =
        block ? block_parse(g_memdup2(block->bytes, block->size), block->size) : NULL;
    return !reader.failed && (!block || parsed);
}

static void check_sent(void *context G_GNUC_UNUSED, PeerId to, const Message *message)
{
    g_assert(to != 0 && is_well_formed(message));
}

static LinkHealth health_of_link(void *context G_GNUC_UNUSED, PeerId peer)
{
    return (LinkHealth){.remote = true,
                        .down = peer <= MAX_BRICKS && (links_down & brick_bit(peer)),
                        .bytes_per_second = links_down ? peer * MIB : 0};
}

static void ignore_members(void *context G_GNUC_UNUSED, const Identity *identity G_GNUC_UNUSED)
{
}

// A brick that a senseless record has broken may refuse to open.
static void start(void)
{
    Presence presence = {0};
    brick_disk_examine(BRICK, &presence);
    if (presence.probe.finding != FOUND_BRICK)
        g_error("the brick %s", presence.problem);
    BrickDisk *disk = brick_disk_open(BRICK, -1, NULL);
    BrickConfig config = {.identity = presence.probe.identity,
                          .members_changed = ignore_members,
                          .inside_mount = is_inside_mount,
                          .links = {check_sent, NULL, health_of_link}};
    hosted = disk ? hosted_brick_start(&reactor, disk, &presence.book, config) : NULL;
}

static void crash(void)
{
    hosted_brick_stop(hosted);
    hosted_brick_free(g_steal_pointer(&hosted));
}

static void settle(void)
{
    for (unsigned rounds = 0; rounds < MAX_ROUNDS_TO_SETTLE; rounds++) {
        bool has_moved = false;
        for (unsigned worker = 0; worker < WORKERS; worker++) {
            run_next_item(worker);
            has_moved |= give_back_next_item(worker);
        }
        if (!has_moved)
            return;
    }
    g_error("the brick gives its disk work without end");
}

static void tell(Message message)
{
    message.stream = 1;
    message.sender = FIRST_TOKEN;
    brick_receive(hosted_brick_core(hosted), FIRST_MOUNT_PEER, &message);
    settle();
}

static void write_first_block(void)
{
    g_autoptr(Block) block = first_block((Position){1, 1});
    tell((Message){MESSAGE_OPEN, .tenants = {1, FIRST_TOKEN, 1, {{FIRST_TOKEN, 1, 1000}}}});
    tell((Message){MESSAGE_BLOCK, .block = block});
    tell((Message){MESSAGE_COMMIT, .commit = {1, .marks.committed = 1, .apply = true}});
}

static void deliver(Brick *brick)
{
    static const PeerId fellows[] = {2, 2, 2, 2, 3, MAX_BRICKS, RECRUIT};
    Message *message = senseless_message(brick);
    bool is_from_fellow = message_is_for_fellows(message->type) && !one_in(4);
    PeerId from = is_from_fellow ? CHOOSE_FROM(fellows) : FIRST_MOUNT_PEER + one_in(4);
    if (is_well_formed(message))
        brick_receive(brick, from, message);
    message_free(message);
}

static void let_time_pass(Brick *brick)
{
    static const Nanos spans[] = {20 * MILLISECOND, 100 * MILLISECOND, 2 * SECOND, 10 * SECOND};
    reactor.clock.steady += CHOOSE_FROM(spans);
    if (brick_deadline(brick) <= reactor.clock.steady)
        brick_tick(brick);
}

static void take_step(Brick *brick)
{
    switch (choose_below(24)) {
    case 1:
        crash();
        start();
        break;
    case 2:
        links_down = choose_below(8);
        brick_links_changed(brick);
        brick_note_hang_up(brick, FIRST_MOUNT_PEER + choose_below(3));
        break;
    case 3:
    case 4:
    case 5:
        let_time_pass(brick);
        break;
    default:
        deliver(brick);
    }
}

static void let_disk_work(bool is_slow)
{
    if (!is_slow) {
        settle();
        return;
    }
    for (unsigned worker = 0; worker < WORKERS; worker++) {
        unsigned progress = choose_below(3);
        if (progress >= 1)
            run_next_item(worker);
        if (progress >= 2)
            give_back_next_item(worker);
    }
}

void make_seeds(GPtrArray *seeds)
{
    scratch_enter();
    add_random_seeds(seeds, SEEDS);
}

void try_input(Bytes input)
{
    static const unsigned member_counts[] = {3, 3, 2, 1};
    nonsense_begin(input);
    BrickNumber number = one_in(8) ? RECRUIT : 1;
    scratch_format(sample_identity(number, CHOOSE_FROM(member_counts)));
    reactor.clock.steady = SECOND;
    is_inside_mount = one_in(4);
    links_down = 0;
    start();
    settle();
    if (!one_in(8))
        write_first_block();
    bool is_slow = false;
    for (unsigned steps = 0; hosted && choices_remain() && steps < MAX_STEPS; steps++) {
        let_disk_work(is_slow ^= one_in(6));
        take_step(hosted_brick_core(hosted));
    }
    if (hosted) {
        settle();
        crash();
    }
    scratch_check();
}
