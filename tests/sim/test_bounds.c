// The bounds on what a mount keeps beside its cache, and on what it asks for.
#include "check_main.h"
#include "commons.h"
#include "peek.h"
#include "scene.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define CACHE_ITEMS 32
#define MANY (5 * CACHE_ITEMS)

static void begin_with_two_mounts(void)
{
    ClusterConfig config = scene_config();
    config.cache_items = CACHE_ITEMS;
    scene_begin_shared(config, 2);
    sim->commons->may_drop = true;
}

START_TEST(more_orphans_than_fit_in_memory_are_all_destroyed)
{
    begin_with_two_mounts();
    for (unsigned i = 0; i < MANY; i++) {
        scene_make("a", S_IFREG);
        sim_call(sim, (Call){CALL_UNLINK, .id = ROOT_ID, .name = "a"});
    }
    scene_settle();
    ck_assert(sim_has_orphans(sim));
    sim_kill_mount(sim);

    sim->kernel = sim->kernels->pdata[0];
    const Fs *fs = sim->kernel->mount->fs;
    SIM_RUN_UNTIL(sim, !sim_has_orphans(sim) || peek_suspects(fs) > CACHE_ITEMS);
    ck_assert_uint_le(peek_suspects(fs), CACHE_ITEMS);
}
END_TEST

static void lose_changes_to(const ObjectId *files, unsigned count)
{
    Kernel *kernel = sim->kernel;
    uint64_t times = peek_times_dropped(kernel->mount->fs);
    for (unsigned i = 0; i < count; i++)
        sim_await(sim, scene_write(files[i], 0, 1, 0));
    scene_settle();
    SIM_ACT(sim, cluster_cut_off_mount(kernel->mount, cluster_bricks(sim->cluster)));
    for (unsigned i = 0; i < count; i++)
        ck_assert_int_eq(sim_await(sim, scene_write(files[i], 1, 1, 0))->error, 0);
    SIM_RUN_UNTIL(sim, kernel->is_out);
    SIM_ACT(sim, cluster_cut_off_mount(kernel->mount, 0));
    SIM_RUN_UNTIL(sim, peek_times_dropped(kernel->mount->fs) > times);
}

START_TEST(old_losses_are_remembered_only_for_files_that_the_kernel_holds)
{
    begin_with_two_mounts();
    ObjectId files[MANY];
    for (unsigned i = 0; i < MANY; i++)
        files[i] = sim_await(sim, scene_make_numbered(ROOT_ID, i))->given;
    lose_changes_to(files, MANY);
    for (unsigned i = 2; i < MANY; i++)
        SIM_ACT(sim, kernel_forget(sim->kernel, files[i], 1));
    lose_changes_to(files, 1);

    ck_assert_uint_eq(peek_owed_errors(sim->kernel->mount->fs), 2);
    sim->kernel->excused_error = EIO;
    ck_assert_int_eq(sim_call(sim, (Call){CALL_FSYNC, .id = files[1]})->error, EIO);
    ck_assert_int_eq(sim_call(sim, (Call){CALL_SYNC, .id = ROOT_ID})->error, EIO);
}
END_TEST

START_TEST(many_mounts_each_ask_a_brick_for_less_at_once)
{
    const unsigned mounts = 8, reads = 8;
    scene_begin_shared(scene_config(), mounts);
    ObjectId file = scene_make("a", S_IFREG);
    for (unsigned i = 0; i < reads; i++)
        sim_await(sim, scene_write(file, i * MIB, MIB, 0));
    scene_settle();
    Syscall *last = NULL;
    for (unsigned i = 0; i < reads; i++)
        last = sim_submit(sim, (Call){CALL_READ, .id = file, .range = {i * MIB, MIB}});
    ck_assert_uint_eq(mount_sent_count(MESSAGE_QUERY), 32 / mounts);
    ck_assert_int_eq(sim_await(sim, last)->error, 0);
}
END_TEST

static bool greet_from_the_last_stream(G_GNUC_UNUSED void *context, Envelope envelope)
{
    if (envelope.message->type == MESSAGE_WELCOME && envelope.to >= FIRST_MOUNT_PEER)
        ((Message *)envelope.message)->standing.stream = MAX_STREAMS;
    return true;
}

START_TEST(no_mount_joins_once_the_streams_are_used_up)
{
    scene_begin(scene_config());
    sim_unmount(sim);
    scene_filter(greet_from_the_last_stream);
    sim_start_mount(sim, cluster_bricks(sim->cluster));
    const Fs *fs = sim->kernel->mount->fs;
    SIM_RUN_UNTIL(sim, fs_state(fs) != FS_OPENING);
    ck_assert_ptr_nonnull(strstr(fs_failure(fs), "the most streams"));
    scene_filter(NULL);
    scene_remount(cluster_bricks(sim->cluster));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, scene_end);
    tcase_add_test(tests, no_mount_joins_once_the_streams_are_used_up);
    tcase_add_test(tests, many_mounts_each_ask_a_brick_for_less_at_once);
    tcase_add_test(tests, more_orphans_than_fit_in_memory_are_all_destroyed);
    tcase_add_test(tests, old_losses_are_remembered_only_for_files_that_the_kernel_holds);
}
