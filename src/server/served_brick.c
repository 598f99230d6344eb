#include "server/served_brick.h"

#include "base/log.h"
#include "brick/disk/directory.h"
#include "brick/disk/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool mark_unusable(ServedBrick *served, const char *problem, GError **error)
{
    served->presence.probe.finding = FOUND_UNUSABLE;
    g_strlcpy(served->presence.problem, problem, sizeof served->presence.problem);
    return fail(error, ENODEV, "brick %s %s", served->path, problem);
}

static bool start_brick(ServedBrick *served, GError **error)
{
    const Identity *identity = &served->presence.probe.identity;
    g_autofree char *note = g_strdup_printf("%ld mwfs-brick", (long)getpid());
    g_autofree char *holder = NULL;
    g_autoptr(GError) cause = NULL;
    served->lock = directory_lock(served->path, note, &holder, &cause);
    if (served->lock >= 0) {
        BrickConfig config = {
            .identity = *identity, .heal_rate = served->heal_rate, .links = served->links};
        served->hosted = hosted_brick_open(served->reactor, served->path, config, &cause);
    }
    if (!served->hosted) {
        descriptor_close(g_steal_fd(&served->lock));
        g_autofree char *problem =
            cause->code == EBUSY
                ? g_strdup_printf("is in use by process %s; stop that first", holder ? holder : "?")
                : g_strdup_printf("cannot be opened (%s); check its disk", cause->message);
        return mark_unusable(served, problem, error);
    }
    served->mesh =
        mesh_new(served->reactor, served->trust, identity, hosted_brick_events(&served->hosted));
    log_info("%s is brick %u of %u of volume %s", served->path, identity->number,
             members_count(&identity->members), identity->volume.text);
    return true;
}

bool served_brick_refresh(ServedBrick *served, GError **error)
{
    if (served->hosted)
        return true;
    g_autoptr(GError) why = NULL;
    served->presence.probe = directory_probe(served->path, &why);
    served->presence.problem[0] = '\0';
    if (why)
        return mark_unusable(served, why->message, error);
    return served->presence.probe.finding == FOUND_EMPTY || start_brick(served, error);
}

bool served_brick_format(ServedBrick *served, const Identity *identity, GError **error)
{
    if (!served_brick_refresh(served, error))
        return false;
    g_autoptr(GError) cause = NULL;
    if (!served->hosted && !directory_format(served->path, identity, &cause)) {
        g_autofree char *problem = g_strdup_printf("cannot be formatted: %s", cause->message);
        return mark_unusable(served, problem, error);
    }
    return served_brick_refresh(served, error);
}

// A directory takes only a shared lock, and leaves no file behind for it; so each daemon takes one
// and then looks for another's.
bool served_brick_mark(ServedBrick *served, GError **error)
{
    struct flock own = {.l_type = F_RDLCK};
    struct flock other = {.l_type = F_WRLCK};
    served->marker = open_brick(served->path);
    if (fcntl(served->marker, F_OFD_SETLK, &own) == 0 &&
        fcntl(served->marker, F_OFD_GETLK, &other) == 0 && other.l_type != F_UNLCK)
        return fail(error, EBUSY, "brick %s is in use by another mwfs-brick; stop that first",
                    served->path);
    return true;
}

void served_brick_close(ServedBrick *served)
{
    g_clear_pointer(&served->hosted, hosted_brick_close);
    g_clear_pointer(&served->mesh, mesh_free);
    descriptor_close(g_steal_fd(&served->lock));
    descriptor_close(g_steal_fd(&served->marker));
}
