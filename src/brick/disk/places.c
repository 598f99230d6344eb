// A directory is reached one name at a time, from the nearest ancestor that is open. So no path
// is too long and no symbolic link is followed, and what is open stays right through renames.
#include "brick/disk/places.h"

#include "base/log.h"
#include "brick/disk/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define REPORT_INTERVAL (10 * SECOND)

static bool is_open(void *context, ObjectId directory)
{
    Places *places = context;
    return descriptor_cache_find(&places->directories, directory) >= 0;
}

static bool is_displaced(const Places *places, const Link *link)
{
    return link->directory == ROOT_ID && places->displaced >= 0 &&
           g_str_equal(link->name.text, LOST_FOUND_NAME);
}

static Descriptor find_open(Places *places, ObjectId directory)
{
    return directory == ROOT_ID ? places->root
                                : descriptor_cache_find(&places->directories, directory);
}

// Whoever removes a deep tree needs these ancestors next. They are too few to push a descriptor
// that the caller still holds out of the cache.
static bool is_waypoint(unsigned levels_above)
{
    G_STATIC_ASSERT(CACHED_DESCRIPTORS >= 8);
    return levels_above >= 4 && levels_above <= 64 && (levels_above & (levels_above - 1)) == 0;
}

// `links` lead up from the directory to one that is open.
static Descriptor walk_down(Places *places, const GArray *links)
{
    const Link *top = &g_array_index(links, Link, links->len - 1);
    Descriptor start =
        is_displaced(places, top) ? places->displaced : find_open(places, top->directory);
    Descriptor reached = -1;
    for (unsigned i = links->len; i-- > 0;) {
        const Link *link = &g_array_index(links, Link, i);
        g_auto(Descriptor) parent = reached;
        reached = open_directory(link == top ? start : parent, link->name.text);
        if (reached < 0) {
            places->blocked = *link;
            break;
        }
        if (is_waypoint(i))
            descriptor_cache_add(&places->directories, link->child,
                                 fcntl(reached, F_DUPFD_CLOEXEC, 0));
    }
    return reached;
}

// errno is ENODATA for a directory that the volume has removed.
Descriptor places_directory(Places *places, ObjectId directory)
{
    Descriptor found = find_open(places, directory);
    if (found >= 0)
        return found;
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(Link));
    g_autoptr(GError) error = NULL;
    if (!index_trace(places->index, directory, is_open, places, links, &error)) {
        errno = error->code == ENOENT ? ENODATA : error->code;
        return -1;
    }
    return descriptor_cache_add(&places->directories, directory, walk_down(places, links));
}

Descriptor places_holder(Places *places, const Link *link)
{
    return is_displaced(places, link) ? places->displaced
                                      : places_directory(places, link->directory);
}

bool places_make(Places *places, const Link *link)
{
    Descriptor holder = places_holder(places, link);
    if (holder < 0)
        return false;
    if (link->type == S_IFDIR)
        return mkdirat(holder, link->name.text, S_IRWXU) == 0;
    return objects_link(places->objects, link->child, holder, link->name.text);
}

bool places_change_look(Places *places, const Attributes *attributes, Look *shown)
{
    uint32_t type = attributes->mode & S_IFMT;
    Look wanted = look_of(attributes, places->privileged);
    if (type != S_IFDIR)
        return !type_is_shown(type) ||
               objects_change_look(places->objects, attributes->id, type, wanted, shown);
    // The root's mode and owner keep everyone else out of the brick.
    wanted.knows_access = attributes->id != ROOT_ID;
    Descriptor directory = places_directory(places, attributes->id);
    return directory < 0 ? errno == ENODATA : look_change(directory, NULL, false, wanted, shown);
}

void places_avoid_lost_found(Places *places)
{
    struct stat status;
    Link link;
    if (places->displaced >= 0 ||
        fstatat(places->root, LOST_FOUND_NAME, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !index_get_link(places->index, ROOT_ID, LOST_FOUND_NAME, &link, NULL) || link.child)
        return;
    if (mkdirat(places->private_directory, DISPLACED_NAME, S_IRWXU) == 0)
        places->displaced = open_directory(places->private_directory, DISPLACED_NAME);
    if (places->displaced < 0 || fsync(places->private_directory) != 0)
        places_report(places, ROOT_ID, LOST_FOUND_NAME);
}

void places_report(Places *places, ObjectId id, const char *name)
{
    const char *cause = g_strerror(errno);
    Nanos now = g_get_monotonic_time() * MICROSECOND;
    if (now < places->quiet_until) {
        places->unreported++;
        return;
    }
    g_autofree char *entry = name ? g_strdup_printf("\"%s\" in ", name) : g_strdup("");
    g_autofree char *others =
        places->unreported
            ? g_strdup_printf(" (and %u more since the last report)", places->unreported)
            : g_strdup("");
    log_warning("brick %s: the plain tree cannot show %sobject %016" PRIx64 ": %s%s",
                places->brick_path, entry, id, cause, others);
    places->quiet_until = now + REPORT_INTERVAL;
    places->unreported = 0;
}
