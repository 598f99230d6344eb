#include "brick/disk/seed.h"

#include "brick/disk/layout.h"

#include <fcntl.h>
#include <unistd.h>

static Descriptor open_holder(Places *places, const Link *link)
{
    g_autoptr(GArray) ancestors = g_array_new(FALSE, FALSE, sizeof(Link));
    Descriptor holder = open_directory(places->private_directory, SEED_NAME);
    if (holder >= 0 && !index_trace(places->index, link->directory, NULL, NULL, ancestors, NULL))
        descriptor_close(g_steal_fd(&holder));
    for (unsigned i = ancestors->len; holder >= 0 && i-- > 0;) {
        g_auto(Descriptor) parent = holder;
        holder = open_directory(parent, g_array_index(ancestors, Link, i).name.text);
    }
    return holder;
}

// Counts those of the names that lead to `file`, or with `removes` removes them.
static nlink_t visit_names(Places *places, const GArray *links, const struct stat *file,
                           bool removes)
{
    nlink_t count = 0;
    for (unsigned i = 0; i < links->len; i++) {
        const Link *link = &g_array_index(links, Link, i);
        g_auto(Descriptor) holder = open_holder(places, link);
        struct stat found;
        count += fstatat(holder, link->name.text, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
                 found.st_ino == file->st_ino && found.st_dev == file->st_dev &&
                 (!removes || unlinkat(holder, link->name.text, 0) == 0);
    }
    return count;
}

// A file with any other link is someone else's too, and healing would write to it.
bool seed_take(Places *places, ObjectId id, const GArray *links)
{
    for (unsigned i = 0; i < links->len; i++) {
        const Link *link = &g_array_index(links, Link, i);
        g_auto(Descriptor) holder = open_holder(places, link);
        struct stat file;
        if (fstatat(holder, link->name.text, &file, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(file.st_mode))
            continue;
        if (visit_names(places, links, &file, false) != file.st_nlink ||
            fchmodat(holder, link->name.text, S_IRUSR | S_IWUSR, AT_SYMLINK_NOFOLLOW) != 0 ||
            !objects_take_back(places->objects, id, holder, link->name.text))
            return false;
        visit_names(places, links, &file, true);
        return true;
    }
    return false;
}
