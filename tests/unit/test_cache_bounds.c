#include "check_main.h"

#include "fs/cache.h"

#define INODES 1000
#define VALUE_BYTES (64 * KIB)

static Inode *add_held_inode_with_xattrs(Cache *cache, ObjectId id)
{
    Inode *inode = cache_add(cache, &(Attributes){.id = id, .has_xattrs = true});
    cache_set_references(cache, inode, 1);
    details_of(cache, inode)->xattrs = xattrs_new();
    cache_charge(cache, inode, VALUE_BYTES);
    return inode;
}

START_TEST(xattrs_of_held_inodes_are_bounded_but_changed_ones_stay)
{
    Cache cache;
    cache_init(&cache, INODES);
    Inode *changed = add_held_inode_with_xattrs(&cache, 1);
    cache_pin(&cache, &changed->item, 7);
    for (ObjectId id = 2; id <= INODES; id++) {
        add_held_inode_with_xattrs(&cache, id);
        cache_trim(&cache, INODES);
    }

    uint64_t kept = 0;
    for (ObjectId id = 1; id <= INODES; id++)
        kept += cache_find(&cache, id)->details->xattrs != NULL;
    ck_assert_uint_le(kept * VALUE_BYTES, 16 * MIB);
    ck_assert_ptr_nonnull(changed->details->xattrs);
    ck_assert_ptr_nonnull(cache_find(&cache, INODES)->details->xattrs);
    cache_clear(&cache);
}
END_TEST

START_TEST(directories_that_the_kernel_holds_give_up_their_tables)
{
    Cache cache;
    cache_init(&cache, INODES);
    for (ObjectId id = 1; id <= INODES; id++) {
        Inode *inode = cache_add(&cache, &(Attributes){.id = id});
        cache_set_references(&cache, inode, 1);
        cache_set_name(&cache, inode, "name", id + INODES, id);
        if (id == 1)
            cache_pin(&cache, &inode->item, 7);
        cache_trim(&cache, INODES / 10);
    }

    unsigned kept = 0;
    for (ObjectId id = 2; id <= INODES; id++)
        kept += cache_peek(&cache, id)->details->directory != NULL;
    ck_assert_uint_le(kept, INODES / 10);
    ck_assert_ptr_nonnull(cache_peek(&cache, 1)->details->directory);
    ck_assert_ptr_nonnull(cache_find_name(&cache, cache_find(&cache, INODES), "name"));
    cache_clear(&cache);
}
END_TEST

START_TEST(no_evicted_name_is_ruled_out_also_once_the_filter_has_overflowed)
{
    Cache cache;
    cache_init(&cache, 1);
    Inode *parent = cache_add(&cache, &(Attributes){.id = 1});
    cache_pin(&cache, &parent->item, 7);
    directory_learn(directory_of(&cache, parent), 0, UINT64_MAX);
    char text[16];
    for (unsigned made = 1; cache.evicted.generation < 2; made++) {
        g_snprintf(text, sizeof text, "%u", made);
        cache_set_name(&cache, parent, text, 1 + made, made);
        cache_trim(&cache, 0);
        for (unsigned earlier = 1; earlier <= made; earlier++) {
            g_snprintf(text, sizeof text, "%u", earlier);
            ck_assert(!cache_rules_out(&cache, parent, text));
        }
    }
    cache_clear(&cache);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, no_evicted_name_is_ruled_out_also_once_the_filter_has_overflowed);
    tcase_add_test(tests, directories_that_the_kernel_holds_give_up_their_tables);
    tcase_add_test(tests, xattrs_of_held_inodes_are_bounded_but_changed_ones_stay);
}
