// Random calls, with crashes at random points. A test's iteration is its seed.
#include "unit/disk/calls.h"

#include <unistd.h>

#define SEEDS 12
#define STEPS 1200

// A power cut may take the files made since the checkpoint, or what is in them.
static void lose_young_files(Bench *bench, ObjectId first_young)
{
    for (unsigned i = 0; i < bench->objects->len; i++) {
        const Attributes *attributes = &((Object *)bench->objects->pdata[i])->attributes;
        g_autofree char *path = object_path(attributes->id);
        if (attributes->id < first_young || !exists(path) || below(2))
            continue;
        if (S_ISREG(attributes->mode) && below(2))
            ck_assert_int_eq(truncate(path, below(PAGE_BYTES)), 0);
        else
            remove_path(path);
    }
}

// The tree is ahead of the index by what was applied, and behind the journal by the rest.
static void crash(Bench *bench, ObjectId first_young)
{
    if (below(2))
        bench_apply(bench);
    bench_crash(bench);
    if (below(2))
        lose_young_files(bench, first_young);
    if (below(4) == 0) {
        bench_replay(bench);
        bench_crash(bench);
    }
    bench_recover(bench);
}

static void run(unsigned seed)
{
    seed_dice(seed);
    scratch_enter_brick();
    g_autoptr(Bench) bench = bench_open();
    ObjectId first_young = 0;
    for (unsigned step = 0; step < STEPS; step++) {
        do_any_call(bench);
        unsigned roll = below(200);
        if (roll < 3)
            crash(bench, first_young);
        else if (roll < 4)
            bench_checkpoint(bench);
        else if (roll < 16)
            bench_apply(bench);
        if (roll < 4)
            first_young =
                ((Object *)bench->objects->pdata[bench->objects->len - 1])->attributes.id + 1;
        if (roll < 7)
            bench_check(bench);
    }
    bench_checkpoint(bench);
    bench_check(bench);
}

START_TEST(store_follows_random_calls)
{
    run(_i);
}
END_TEST

START_TEST(ordinary_user_is_never_locked_out)
{
    drop_privileges();
    umask(077);
    run(1000 + _i);
}
END_TEST

START_TEST(filesystem_may_lack_fallocate_and_exchange)
{
    fake_disk.lacks_fallocate = fake_disk.lacks_exchange = true;
    run(2000 + _i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, store_follows_random_calls, 0, SEEDS);
    tcase_add_loop_test(tests, ordinary_user_is_never_locked_out, 0, SEEDS / 3);
    tcase_add_loop_test(tests, filesystem_may_lack_fallocate_and_exchange, 0, SEEDS / 3);
}
