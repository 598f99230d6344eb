// Several mounts. Their kernels check each result against one model.
#include "check_main.h"
#include "commons.h"
#include "scene.h"

#include <errno.h>
#include <sys/stat.h>

#define ALL_THREE 0x7

static Kernel *use_mount(unsigned index)
{
    return sim->kernel = sim->kernels->pdata[index];
}

// Each mount has a reference to it.
static ObjectId begin_with_file(unsigned mounts)
{
    scene_begin_shared(scene_config(), mounts);
    ObjectId file = scene_settled_file("a");
    for (unsigned i = 0; i < mounts; i++) {
        use_mount(i);
        scene_lookup("a");
    }
    return file;
}

static Syscall *submit_through(OpenFile *file, Call call)
{
    Syscall *syscall = kernel_prepare(sim->kernel, &call);
    syscall->file = file;
    SIM_ACT(sim, kernel_submit(syscall));
    return syscall;
}

START_TEST(old_reads_and_young_writes_do_not_cancel_each_others_asks)
{
    ObjectId file = begin_with_file(3);
    sim_await(sim, scene_write(file, 0, 100, 0));
    Syscall *calls[4];
    for (unsigned i = 0; i < G_N_ELEMENTS(calls); i++) {
        use_mount(i % 2);
        calls[i] = i < 2 ? sim_submit(sim, (Call){CALL_READ, .id = file, .range = {0, 100}})
                         : scene_write(file, 0, 100, 0);
    }
    for (unsigned i = 0; i < G_N_ELEMENTS(calls); i++)
        SIM_RUN_UNTIL(sim, !calls[i]->live || sent->len > 1000);
    ck_assert_uint_le(sent->len, 1000);
}
END_TEST

START_TEST(a_late_answer_of_a_dropped_mount_is_outdated)
{
    ClusterConfig config = scene_config();
    config.wb.window_bytes = 0;
    scene_begin_shared(config, 2);
    sim->commons->may_drop = true;
    ObjectId file = scene_settled_file("a");
    Mount *frozen = sim->kernel->mount;
    Syscall *held = sim_submit(sim, (Call){CALL_SETATTR, .id = file, .change.fields = CHANGE_MODE});
    SIM_RUN_UNTIL(sim, mount_sent(MESSAGE_BLOCK, 0));
    SIM_ACT(sim, cluster_freeze_mount(frozen, true));

    use_mount(0);
    sim_await(sim, scene_write(scene_lookup("a"), 0, 100, 0));
    SIM_ACT(sim, cluster_freeze_mount(frozen, false));
    ck_assert_int_eq(sim_await(sim, held)->error, 0);
}
END_TEST

START_TEST(a_lease_that_is_cut_short_is_taken_back_from_the_kernel)
{
    begin_with_file(2);
    sim->commons->may_drop = true;
    Mount *frozen = sim->kernel->mount;
    SIM_ACT(sim, cluster_cut_off_mount(frozen, ALL_THREE));
    SIM_ACT(sim, cluster_hang_up_cut_links(frozen));
    SIM_ACT(sim, cluster_freeze_mount(frozen, true));
    use_mount(0);
    scene_make("b", S_IFREG);
    SIM_ACT(sim, kernel_kill(sim->kernels->pdata[1]));
}
END_TEST

static bool lose_answers(G_GNUC_UNUSED void *context, Envelope envelope)
{
    return envelope.message->type != MESSAGE_ANSWER;
}

static const Sent *first_answer(void)
{
    FOR_EACH_POINTER (Sent, item, sent) {
        if (item->message->type == MESSAGE_ANSWER)
            return item;
    }
    return NULL;
}

START_TEST(an_answer_from_while_another_mount_held_the_object_is_not_believed)
{
    ObjectId file = begin_with_file(2);
    scene_make("b", S_IFREG);
    use_mount(0);
    sim_call(sim, (Call){CALL_GETATTR, .id = ROOT_ID});
    use_mount(1);
    sim_await(sim, scene_write(file, 0, 100, 0));

    use_mount(0);
    g_ptr_array_set_size(sent, 0);
    scene_filter(lose_answers);
    Syscall *lookup = sim_submit(sim, (Call){CALL_LOOKUP, .id = ROOT_ID, .name = "a"});
    SIM_RUN_UNTIL(sim, first_answer());
    Syscall *getattr = sim_submit(sim, (Call){CALL_GETATTR, .id = file});
    sim_run_for(sim, SECOND);
    scene_filter(NULL);
    const Sent *late = first_answer();
    network_send(sim->cluster->network, (Envelope){late->from, late->to, late->message});
    ck_assert_int_eq(sim_await(sim, lookup)->error, 0);
    ck_assert_int_eq(sim_await(sim, getattr)->error, 0);
}
END_TEST

static bool stop_every_seal(G_GNUC_UNUSED void *context, Envelope envelope)
{
    return envelope.message->type != MESSAGE_ACCEPT;
}

START_TEST(a_write_waits_for_a_mount_that_is_between_streams_with_no_brick)
{
    scene_begin_shared(scene_config(), 1);
    ObjectId file = scene_settled_file("a");
    Mount *mount = sim->kernel->mount;
    scene_filter(stop_every_seal);
    sim_start_mount(sim, ALL_THREE);
    sim_run_for(sim, SECOND);
    SIM_ACT(sim, cluster_cut_off_mount(mount, ALL_THREE));
    sim_run_for(sim, MILLISECOND);

    use_mount(0);
    Syscall *write = scene_write(file, 0, 100, 0);
    scene_filter(NULL);
    SIM_ACT(sim, cluster_cut_off_mount(mount, 0));
    ck_assert_int_eq(sim_await(sim, write)->error, 0);
}
END_TEST

START_TEST(a_dropped_mount_loses_its_lock_and_fails_that_file)
{
    ObjectId id = begin_with_file(2);
    sim->commons->may_drop = true;
    OpenFile *files[2];
    Syscall *locks[2];
    for (unsigned i = 0; i < 2; i++) {
        use_mount(i);
        files[i] = sim_call(sim, (Call){CALL_OPEN, .id = id})->opened;
        Lock lock = {LOCK_EXCLUSIVE, .last = INT64_MAX, .owner = files[i]->first_owner};
        locks[i] =
            submit_through(files[i], (Call){CALL_LOCK, .id = id, .waits = true, .lock = lock});
        sim_run_for(sim, SECOND);
    }
    ck_assert(!locks[0]->live && locks[1]->live);

    Mount *holder = use_mount(0)->mount;
    SIM_ACT(sim, cluster_cut_off_mount(holder, ALL_THREE));
    ck_assert_int_eq(sim_await(sim, locks[1])->error, 0);
    SIM_ACT(sim, cluster_cut_off_mount(holder, 0));
    Syscall *read = submit_through(files[0], (Call){CALL_READ, .id = id, .range = {0, 1}});
    ck_assert_int_eq(sim_await(sim, read)->error, EIO);
}
END_TEST

static bool lose_turns(G_GNUC_UNUSED void *context, Envelope envelope)
{
    return envelope.message->type != MESSAGE_NOTE || envelope.message->note.kind != NOTE_TURN;
}

START_TEST(a_doubted_brick_that_commits_need_returns_though_the_turn_is_lost)
{
    ClusterConfig config = scene_config();
    config.replica.confirms = config.replica.min_confirms = 3;
    config.may_damage = true;
    scene_begin_shared(config, 2);
    use_mount(0);
    ObjectId file = scene_settled_file("a");
    use_mount(1);
    scene_lookup("a");
    scene_filter(lose_turns);
    sim_await(sim, scene_write(file, 0, 1, 0));
    Syscall *fsync = scene_fsync();
    sim_run_for(sim, 10 * MILLISECOND);
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 1, false));
    fake_disk_damage_journal(cluster_disk(sim->cluster, 1));
    SIM_ACT(sim, cluster_start_brick(sim->cluster, 1));
    ck_assert_int_eq(sim_await(sim, fsync)->error, 0);
    scene_filter(NULL);
}
END_TEST

START_TEST(a_pair_serves_again_after_a_doubted_brick_died_with_the_turns_holder)
{
    ClusterConfig config = scene_config();
    config.replica.bricks = config.replica.sequences = 2;
    config.replica.confirms = config.replica.min_confirms = 1;
    config.may_damage = true;
    scene_begin_shared(config, 2);
    scene_settled_file("a");
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 2, false));
    sim_kill_mount(sim);
    fake_disk_damage_journal(cluster_disk(sim->cluster, 2));
    use_mount(0);
    sim_run_for(sim, 2 * config.replica.lease_timeout);
    SIM_ACT(sim, cluster_start_brick(sim->cluster, 2));
    ck_assert_int_eq(sim_call(sim, (Call){CALL_LOOKUP, .id = ROOT_ID, .name = "a"})->error, 0);
}
END_TEST

static Kernel *join(Nanos brick_timeout, Nanos lease_timeout)
{
    const ClusterConfig *common = &sim->cluster->config;
    MountConfig config = {common->wb, common->replica, .cache_items = common->cache_items};
    config.replica.brick_timeout = brick_timeout;
    config.replica.lease_timeout = lease_timeout;
    return sim->kernel = sim_join(sim, &config);
}

START_TEST(a_mount_that_waits_for_a_lost_turn_is_not_blamed_for_its_lease)
{
    ObjectId file = begin_with_file(1);
    Kernel *hasty = join(100 * MILLISECOND, SECOND);
    sim_await_serving(sim);
    scene_lookup("a");
    scene_filter(lose_turns);
    use_mount(0);
    sim_await(sim, scene_write(file, 0, 1, 0));
    sim->kernel = hasty;
    ck_assert_int_eq(sim_call(sim, (Call){CALL_GETATTR, .id = file})->error, 0);
    scene_filter(NULL);
    FOR_EACH_POINTER (Sent, item, sent)
        ck_assert(item->message->type != MESSAGE_RENEW || item->message->renew.shunned == 0);
}
END_TEST

// Of the second mount's greetings only the first brick hears, and it alone gets any block.
static bool favour_first_brick(G_GNUC_UNUSED void *context, Envelope envelope)
{
    return envelope.to == 1 ||
           (envelope.message->type != MESSAGE_BLOCK && envelope.from != FIRST_MOUNT_PEER + 1);
}

static const Health old_healths[] = {{.healing = false}, {.healing = true}, {.doubted = true}};
static Health old_health;

static bool greet_with_old_health(void *context, Envelope envelope)
{
    if (envelope.message->type == MESSAGE_WELCOME && envelope.to == FIRST_MOUNT_PEER + 1)
        ((Message *)envelope.message)->standing.health = old_health;
    return favour_first_brick(context, envelope);
}

START_TEST(a_brick_whose_greeting_is_old_still_takes_part_in_the_seal)
{
    ClusterConfig config = scene_config();
    config.replica.sequences = 0;
    config.replica.confirms = config.replica.min_confirms = 1;
    scene_begin_shared(config, 1);
    old_health = old_healths[_i];
    scene_filter(greet_with_old_health);
    Kernel *sealer = join(3 * SECOND, 10 * SECOND);
    sim_run_for(sim, 10 * MILLISECOND);
    scene_filter(favour_first_brick);
    Kernel *writer = join(3 * SECOND, 10 * SECOND);
    sim_await_serving(sim);
    scene_make("confirmed", S_IFREG);
    SIM_RUN_UNTIL(sim, scene_status().replica.confirmed > 0);
    SIM_ACT(sim, cluster_freeze_mount(writer->mount, true));
    scene_filter(NULL);
    SIM_RUN_UNTIL(sim, mount_sent(MESSAGE_ACCEPT, 3));
    ck_assert_uint_eq(mount_sent(MESSAGE_ACCEPT, 3)->message->proposal.end, 1);
    SIM_ACT(sim, cluster_freeze_mount(writer->mount, false));
    sim->kernel = sealer;
    sim_await_serving(sim);
}
END_TEST

static PeerId unheard_mount;
static BrickSet deaf_bricks;

static bool keep_mount_from_bricks(G_GNUC_UNUSED void *context, Envelope envelope)
{
    return envelope.from != unheard_mount || !(deaf_bricks & brick_bit(envelope.to));
}

static void leave_unheard(const Kernel *kernel, BrickSet bricks)
{
    sim->commons->may_drop = true;
    unheard_mount = kernel->mount->peer;
    deaf_bricks = bricks;
    scene_filter(keep_mount_from_bricks);
}

START_TEST(a_brick_that_becomes_sole_honours_the_leases_that_the_other_gave)
{
    ClusterConfig config = scene_config();
    config.replica.bricks = config.replica.sequences = 2;
    config.replica.confirms = config.replica.min_confirms = 1;
    config.replica.brick_timeout = SECOND;
    scene_begin_shared(config, 2);
    Kernel *distant = use_mount(0);
    use_mount(1);
    ObjectId file = scene_settled_file("a");
    leave_unheard(distant, brick_bit(2));
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 2, false));
    scene_write(file, 0, 1, 0);
    sim_await(sim, scene_fsync());
    SIM_ACT(sim, cluster_start_brick(sim->cluster, 2));
    SIM_ACT(sim, cluster_isolate_brick(sim->cluster, 2, true));
    sim_run_for(sim, 2 * config.replica.lease_timeout);

    Nanos last_renewed = scene_now() - SECOND;
    leave_unheard(distant, brick_bit(1) | brick_bit(2));
    SIM_ACT(sim, cluster_isolate_brick(sim->cluster, 2, false));
    SIM_RUN_UNTIL(sim, mount_is_well(sim->kernel->mount));
    sim_run_for(sim, SECOND);
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 1, false));
    scene_write(file, 0, 1, 0);
    scene_fsync();
    SIM_RUN_UNTIL(sim, distant->is_out);
    ck_assert_int_ge(scene_now(), last_renewed + config.replica.lease_timeout);
    scene_filter(NULL);
    SIM_ACT(sim, cluster_start_brick(sim->cluster, 1));
}
END_TEST

START_TEST(a_brick_that_may_have_forgotten_a_drop_renews_no_lease)
{
    ClusterConfig config = scene_config();
    config.may_damage = true;
    scene_begin_shared(config, 2);
    Kernel *dropped = use_mount(0);
    use_mount(1);
    fake_disk_back_up(cluster_disk(sim->cluster, 1));
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 3, false));
    leave_unheard(dropped, ALL_THREE);
    SIM_RUN_UNTIL(sim, dropped->is_out);
    scene_make("unseen", S_IFREG);
    sim_await(sim, scene_fsync());
    sim_kill_mount(sim);

    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 1, false));
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 2, false));
    fake_disk_restore(cluster_disk(sim->cluster, 1), false);
    SIM_ACT(sim, cluster_start_brick(sim->cluster, 1));
    SIM_ACT(sim, cluster_start_brick(sim->cluster, 3));
    scene_filter(NULL);
    sim->kernel = dropped;
    Syscall *look = sim_submit(sim, (Call){CALL_GETATTR, .id = ROOT_ID});
    sim_run_for(sim, 5 * SECOND);
    ck_assert(look->live);
    SIM_ACT(sim, cluster_start_brick(sim->cluster, 2));
    ck_assert_int_eq(sim_await(sim, look)->error, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, scene_end);
    tcase_add_test(tests, a_brick_that_becomes_sole_honours_the_leases_that_the_other_gave);
    tcase_add_test(tests, a_brick_that_may_have_forgotten_a_drop_renews_no_lease);
    tcase_add_test(tests, old_reads_and_young_writes_do_not_cancel_each_others_asks);
    tcase_add_test(tests, a_late_answer_of_a_dropped_mount_is_outdated);
    tcase_add_test(tests, a_lease_that_is_cut_short_is_taken_back_from_the_kernel);
    tcase_add_test(tests, an_answer_from_while_another_mount_held_the_object_is_not_believed);
    tcase_add_test(tests, a_write_waits_for_a_mount_that_is_between_streams_with_no_brick);
    tcase_add_test(tests, a_dropped_mount_loses_its_lock_and_fails_that_file);
    tcase_add_test(tests, a_doubted_brick_that_commits_need_returns_though_the_turn_is_lost);
    tcase_add_test(tests, a_pair_serves_again_after_a_doubted_brick_died_with_the_turns_holder);
    tcase_add_test(tests, a_mount_that_waits_for_a_lost_turn_is_not_blamed_for_its_lease);
    tcase_add_loop_test(tests, a_brick_whose_greeting_is_old_still_takes_part_in_the_seal, 0,
                        G_N_ELEMENTS(old_healths));
}
