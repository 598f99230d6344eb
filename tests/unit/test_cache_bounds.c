#include "check_main.h"

#include "fs/cache.h"

#define INODES 1000
#define VALUE_BYTES (64 * KIB)

static Inode *add_held_inode_with_xattrs(Cache *cache, ObjectId id)
{
    Inode *inode = cache_add(cache, &(Attributes){.id = id, .has_xattrs = true});
    cache_set_references(cache, inode, 1);
    inode->xattrs = xattrs_new();
    cache_charge_xattrs(cache, inode, VALUE_BYTES);
    return inode;
}

START_TEST(xattrs_of_held_inodes_are_bounded_but_changed_ones_stay)
{
    Cache cache;
    cache_init(&cache);
    Inode *changed = add_held_inode_with_xattrs(&cache, 1);
    cache_pin(&cache, &changed->item, 7);
    for (ObjectId id = 2; id <= INODES; id++) {
        add_held_inode_with_xattrs(&cache, id);
        cache_trim(&cache, INODES);
    }

    uint64_t kept = 0;
    for (ObjectId id = 1; id <= INODES; id++)
        kept += cache_find(&cache, id)->xattrs != NULL;
    ck_assert_uint_le(kept * VALUE_BYTES, 16 * MIB);
    ck_assert_ptr_nonnull(changed->xattrs);
    ck_assert_ptr_nonnull(cache_find(&cache, INODES)->xattrs);
    cache_clear(&cache);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, xattrs_of_held_inodes_are_bounded_but_changed_ones_stay);
}
