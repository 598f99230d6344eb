#include "mount/source.h"

#include "base/path.h"
#include "net/address.h"
#include "wire/ids.h"

#include <errno.h>
#include <libmount.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_BRICKS 3
#define MAX_TYPED_SOURCE_BYTES (PATH_MAX - 1)
#define MAX_FOLDER_NAME_BYTES 200

static bool check_brick(char *const *bricks, unsigned index, GError **error)
{
    for (unsigned i = 0; i < index; i++)
        if (strcmp(bricks[i], bricks[index]) == 0)
            return fail(error, EEXIST, "brick %s is listed twice; name each brick once", bricks[i]);
    return true;
}

char **source_parse(const char *source, GError **error)
{
    if (strlen(source) > MAX_TYPED_SOURCE_BYTES) {
        fail(error, EINVAL,
             "SOURCE has %zu bytes, and the kernel takes %d; give the bricks shorter names",
             strlen(source), MAX_TYPED_SOURCE_BYTES);
        return NULL;
    }
    g_auto(GStrv) typed = g_strsplit(source, ",", -1);
    unsigned count = g_strv_length(typed);
    if (count == 0 || count > MAX_BRICKS) {
        fail(error, EINVAL, "SOURCE names %u bricks; give 1 to %d", count, MAX_BRICKS);
        return NULL;
    }
    g_auto(GStrv) bricks = g_new0(char *, count + 1);
    for (unsigned i = 0; i < count; i++) {
        if (!*g_strchug(typed[i]))
            fail(error, EINVAL, "SOURCE has an empty brick name; remove the stray comma");
        else
            bricks[i] = brick_name_parse(typed[i], error);
        if (!bricks[i] || !check_brick(bricks, i, error))
            return NULL;
    }
    return g_steal_pointer(&bricks);
}

bool source_from_fstab(const char *mount_point, char **source, char **options)
{
    struct libmnt_table *table = mnt_new_table();
    struct libmnt_cache *paths = mnt_new_cache();
    mnt_table_set_cache(table, paths);
    mnt_table_parse_fstab(table, NULL);
    struct libmnt_fs *entry = mnt_table_find_target(table, mount_point, MNT_ITER_FORWARD);
    bool found = entry && mnt_fs_get_source(entry) && mnt_fs_match_fstype(entry, "mwfs,fuse.mwfs");
    if (found) {
        *source = g_strdup(mnt_fs_get_source(entry));
        *options = g_strdup(mnt_fs_get_options(entry));
    }
    mnt_unref_cache(paths);
    mnt_unref_table(table);
    return found;
}

// /mnt/x gives mnt-x. No two mount points give the same name.
static char *folder_name(const char *mount_point)
{
    GString *name = g_string_new(NULL);
    for (const char *at = mount_point + 1; *at; at++) {
        if (*at == '/')
            g_string_append_c(name, '-');
        else if (g_ascii_isalnum(*at) || *at == '_' || *at == '.')
            g_string_append_c(name, *at);
        else
            g_string_append_printf(name, "%%%02X", (unsigned char)*at);
    }
    if (name->len > MAX_FOLDER_NAME_BYTES) {
        g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, mount_point, -1);
        g_string_truncate(name, MAX_FOLDER_NAME_BYTES - strlen(digest));
        g_string_append_printf(name, "+%s", digest);
    }
    return g_string_free(name, FALSE);
}

char **default_volume_bricks(const char *mount_point, unsigned needed)
{
    g_autofree char *name = folder_name(mount_point);
    char **bricks = g_new0(char *, MAX_BRICKS + 1);
    unsigned existing = 0;
    for (unsigned i = 0; i < MAX_BRICKS; i++) {
        bricks[i] = g_strdup_printf("%s/mwfs/%s/brick%u", path_of_data_home(), name, i + 1);
        if (access(bricks[i], F_OK) == 0)
            existing = i + 1;
    }
    unsigned count = MAX(DEFAULT_BRICKS, existing ? existing : needed);
    for (unsigned i = count; i < MAX_BRICKS; i++)
        g_clear_pointer(&bricks[i], g_free);
    return bricks;
}

bool default_volume_prepare(char *const *bricks, GError **error)
{
    for (char *const *brick = bricks; *brick; brick++)
        if (access(*brick, F_OK) == 0)
            return true;
    for (char *const *brick = bricks; *brick; brick++)
        if (g_mkdir_with_parents(*brick, 0700) != 0)
            return fail(error, errno,
                        "cannot make the default brick %s (%s); name bricks in SOURCE", *brick,
                        g_strerror(errno));
    return true;
}
