// Runs that the Promela model has found: a brick forgets a promise at the worst moment.
#include "brick/brick.h"
#include "brick/state.h"
#include "check_main.h"
#include "fake_disk_state.h"
#include "load.h"

#include <errno.h>
#include <sys/stat.h>

#define ALL_THREE 0x7
#define FIRST_TWO 0x3
#define OLD_MOUNT FIRST_MOUNT_PEER

static ClusterConfig mirror_config(void)
{
    ClusterConfig config = scene_config();
    config.replica.bricks = config.replica.sequences = 2;
    config.replica.confirms = config.replica.min_confirms = 1;
    return config;
}

static void back_up(BrickNumber brick)
{
    fake_disk_back_up(cluster_disk(sim->cluster, brick));
}

static void put_back(BrickNumber brick)
{
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, brick, false));
    fake_disk_restore(cluster_disk(sim->cluster, brick), false);
    SIM_ACT(sim, cluster_start_brick(sim->cluster, brick));
}

static void await_trust(BrickNumber brick)
{
    SIM_RUN_UNTIL(sim, fake_disk_is_sound(cluster_disk(sim->cluster, brick)) &&
                           member_status(brick).state == MEMBER_IN_SERVICE);
}

static BrickSet sealer_reaches;

// The old mount never hears of the seal, and brick 2 gets no more of its blocks.
static bool steer_the_seal(G_GNUC_UNUSED void *context, Envelope envelope)
{
    MessageType type = envelope.message->type;
    if (envelope.from == OLD_MOUNT + 1 && type != MESSAGE_HELLO)
        return sealer_reaches & brick_bit(envelope.to);
    return !(type == MESSAGE_REFUSED && envelope.to == OLD_MOUNT) &&
           !(type == MESSAGE_BLOCK && envelope.to == 2);
}

START_TEST(a_list_from_before_a_brick_forgot_its_fence_does_not_count)
{
    ClusterConfig config = scene_config();
    config.replica.sequences = 0;
    scene_begin(config);
    Kernel *old = sim->kernel;
    old->excused_error = EIO;
    back_up(1);
    sealer_reaches = brick_bit(1);
    scene_filter(steer_the_seal);
    sim_start_mount(sim, ALL_THREE);
    Kernel *new = sim->kernel;
    SIM_RUN_UNTIL(sim, count_sent(MESSAGE_FENCED, 1, EVERY_MOUNT) > 0);
    sim_run_for(sim, 2 * LINK_TIME);
    const Message *fence = mount_sent(MESSAGE_FENCE, 0)->message;
    sealer_reaches = 0;
    put_back(1);

    sim->kernel = old;
    await_trust(1);
    scene_make("committed", S_IFREG);
    ck_assert_int_eq(sim_await(sim, scene_fsync())->error, 0);
    sim_kill_mount(sim);
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 3, false));

    sim->kernel = new;
    sealer_reaches = FIRST_TWO;
    network_send(sim->cluster->network, (Envelope){new->mount->peer, 1, fence});
    sim_await_serving(sim);
    ck_assert_ptr_nonnull(scene_node("committed"));
    scene_filter(NULL);
}
END_TEST

static bool drop_accepts(G_GNUC_UNUSED void *context, Envelope envelope)
{
    return envelope.message->type != MESSAGE_ACCEPT;
}

START_TEST(an_acceptance_from_a_brick_that_has_since_forgotten_does_not_count)
{
    scene_begin(scene_config());
    sim_kill_mount(sim);
    scene_filter(drop_accepts);
    sim_start_mount(sim, FIRST_TWO);
    SIM_RUN_UNTIL(sim, mount_sent(MESSAGE_ACCEPT, 0));
    back_up(1);
    put_back(1);
    scene_filter(NULL);
    sim_run_for(sim, 5 * SECOND);
    ck_assert_uint_gt(count_sent(MESSAGE_ACCEPTED, 1, EVERY_MOUNT), 0);
    ck_assert_uint_eq(mount_sent_count(MESSAGE_END), 0);
    SIM_ACT(sim, cluster_connect_mount(sim->kernel->mount, 3));
    sim_await_serving(sim);
}
END_TEST

static bool keep_from_the_third(G_GNUC_UNUSED void *context, Envelope envelope)
{
    MessageType type = envelope.message->type;
    return !(type == MESSAGE_BLOCK && envelope.to == 3) &&
           !(type == MESSAGE_ACCEPT && envelope.to == 2);
}

static void lose_last_block(BrickNumber brick)
{
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, brick, true));
    Platter *platter = &cluster_disk(sim->cluster, brick)->platter;
    block_unref(g_queue_pop_tail(&platter->synced));
    platter->ledger.doubted = true;
}

START_TEST(an_accepted_end_whose_blocks_are_lost_does_not_stop_the_seal)
{
    ClusterConfig config = scene_config();
    config.replica.sequences = 0;
    scene_begin(config);
    scene_filter(keep_from_the_third);
    scene_make("lost", S_IFREG);
    SIM_RUN_UNTIL(sim, count_sent(MESSAGE_CONFIRM, 2, EVERY_MOUNT) > 0);
    sim_kill_mount(sim);
    sim_start_mount(sim, FIRST_TWO);
    SIM_RUN_UNTIL(sim, count_sent(MESSAGE_ACCEPTED, 1, EVERY_MOUNT) > 0);
    sim_kill_mount(sim);
    lose_last_block(1);
    lose_last_block(2);
    scene_filter(NULL);
    sim_start_mount(sim, ALL_THREE);
    sim_await_serving(sim);
    ck_assert_ptr_null(scene_node("lost"));
}
END_TEST

START_TEST(a_stream_that_needs_a_doubted_brick_is_opened_twice)
{
    scene_begin(mirror_config());
    sim_unmount(sim);
    back_up(2);
    put_back(2);
    sim_run_for(sim, SECOND);
    scene_remount(FIRST_TWO);
    ck_assert_uint_eq(count_sent(MESSAGE_OPENED, 1, EVERY_MOUNT), 2);
    await_trust(2);
}
END_TEST

// It has taken the stream up from its fellows, who do not say whose it is.
START_TEST(a_brick_reports_to_a_mount_only_once_it_will_remember_it)
{
    scene_begin(scene_config());
    scene_remount(FIRST_TWO);
    sim_run_for(sim, 10 * SECOND);
    scene_settle();
    SIM_ACT(sim, cluster_connect_mount(sim->kernel->mount, 3));
    SIM_RUN_UNTIL(sim, count_sent(MESSAGE_PROGRESS, 3, EVERY_MOUNT) > 0);
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 3, true));
    SIM_ACT(sim, cluster_start_brick(sim->cluster, 3));
    ck_assert_uint_ne(current_stream(sim->cluster->hosts[2].brick)->owner, 0);
}
END_TEST

// Brick 1 has been sole, and is put back to before that while brick 2 is.
static ObjectId forget_sole_turns(void)
{
    scene_begin(mirror_config());
    ObjectId file = scene_settled_file("a");
    back_up(1);
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 2, false));
    SIM_RUN_UNTIL(sim, member_status(1).sole);
    SIM_ACT(sim, cluster_start_brick(sim->cluster, 2));
    write_for(file, SECOND);
    scene_settle();
    ck_assert(!member_status(1).sole);
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 1, false));
    SIM_RUN_UNTIL(sim, member_status(2).sole);
    put_back(1);
    return file;
}

START_TEST(a_late_mark_does_not_make_a_brick_sole_again)
{
    forget_sole_turns();
    SIM_RUN_UNTIL(sim, mount_sent(MESSAGE_VOUCH, 0));
    sim_run_for(sim, LINK_TIME);
    Message late = {
        .type = MESSAGE_COMMIT, .stream = scene_status().replica.stream, .commit.sole_turn = 1};
    brick_receive(sim->cluster->hosts[0].brick, OLD_MOUNT, &late);
    g_ptr_array_set_size(sent, 0);
    brick_receive(sim->cluster->hosts[0].brick, OLD_MOUNT, &(Message){.type = MESSAGE_HELLO});
    ck_assert(!((const Sent *)sent->pdata[0])->message->standing.sole);
}
END_TEST

START_TEST(the_other_brick_commits_alone_while_one_has_gone_back)
{
    ObjectId file = forget_sole_turns();
    SIM_RUN_UNTIL(sim, member_status(1).health.doubted);
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 1, false));
    scene_write(file, 0, 100, 0);
    ck_assert_int_eq(sim_await(sim, scene_fsync())->error, 0);
    ck_assert(member_status(2).sole);
}
END_TEST

static bool drop_answers(G_GNUC_UNUSED void *context, Envelope envelope)
{
    return envelope.message->type != MESSAGE_ANSWER || envelope.message->answer.error != 0;
}

static bool drop_answers_of_others(G_GNUC_UNUSED void *context, Envelope envelope)
{
    return envelope.message->type != MESSAGE_ANSWER ||
           envelope.from == mount_sent(MESSAGE_QUERY, 0)->to;
}

START_TEST(a_brick_that_failed_a_read_is_asked_again_if_no_other_answers)
{
    scene_begin(scene_config());
    ObjectId file = scene_settled_file("a");
    scene_write(file, 0, 100, 0);
    scene_write(file, MIB, 100, 0); // small files are read in another way
    scene_settle();
    scene_filter(drop_answers);
    Syscall *read = sim_submit(sim, (Call){CALL_READ, .id = file, .range = {0, 100}});
    const Sent *query = mount_sent(MESSAGE_QUERY, 0);
    Message failure = {.type = MESSAGE_ANSWER,
                       .stream = query->message->stream,
                       .answer = {query->message->question.tag, EIO}};
    network_send(sim->cluster->network, (Envelope){query->to, query->from, &failure});
    sim_run_for(sim, MILLISECOND);
    scene_filter(drop_answers_of_others);
    ck_assert_int_eq(sim_await(sim, read)->error, 0);
    scene_filter(NULL);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, scene_end);
    tcase_add_test(tests, a_list_from_before_a_brick_forgot_its_fence_does_not_count);
    tcase_add_test(tests, an_acceptance_from_a_brick_that_has_since_forgotten_does_not_count);
    tcase_add_test(tests, an_accepted_end_whose_blocks_are_lost_does_not_stop_the_seal);
    tcase_add_test(tests, a_stream_that_needs_a_doubted_brick_is_opened_twice);
    tcase_add_test(tests, a_brick_reports_to_a_mount_only_once_it_will_remember_it);
    tcase_add_test(tests, a_late_mark_does_not_make_a_brick_sole_again);
    tcase_add_test(tests, the_other_brick_commits_alone_while_one_has_gone_back);
    tcase_add_test(tests, a_brick_that_failed_a_read_is_asked_again_if_no_other_answers);
}
