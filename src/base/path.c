#include "base/path.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *path_absolute(const char *path)
{
    g_autofree char *framed = g_strconcat("/", path, "/", NULL);
    const char *climb = g_strrstr(framed, "/../");
    if (!climb)
        return g_canonicalize_filename(path, NULL);
    size_t head_length = (size_t)(climb - framed) + strlen("..");
    g_autofree char *head = g_strndup(path, head_length);
    g_autofree char *real_head = realpath(head, NULL);
    g_autofree char *resolved = g_strconcat(real_head ? real_head : head, path + head_length, NULL);
    return g_canonicalize_filename(resolved, NULL);
}

bool path_is_within(const char *path, const char *directory)
{
    size_t length = g_str_equal(directory, "/") ? 0 : strlen(directory);
    return strncmp(path, directory, length) == 0 && (path[length] == '/' || !path[length]);
}

const char *path_of_data_home(void)
{
    return geteuid() == 0 ? "/var/lib" : g_get_user_data_dir();
}
