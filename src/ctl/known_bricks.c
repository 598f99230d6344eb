// Each is a file, named by the address's hash.
#include "ctl/known_bricks.h"

#include "base/log.h"
#include "base/path.h"

static char *path_for(const char *address)
{
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, address, -1);
    const char *chosen = g_getenv("MWFS_KNOWN_BRICKS");
    if (chosen)
        return g_build_filename(chosen, name, NULL);
    return g_build_filename(path_of_data_home(), "mwfs", "@known-bricks", name, NULL);
}

bool known_bricks_include(const char *address)
{
    g_autofree char *path = path_for(address);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

void known_bricks_add(const char *address)
{
    if (known_bricks_include(address))
        return;
    g_autofree char *path = path_for(address);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(GError) error = NULL;
    g_mkdir_with_parents(folder, 0700);
    if (!g_file_set_contents_full(path, address, -1,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                  0600, &error))
        log_warning("cannot note that brick %s is in use: %s", address, error->message);
}
