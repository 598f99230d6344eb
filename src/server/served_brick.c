#include "server/served_brick.h"

#include "base/log.h"
#include "brick/disk/directory.h"
#include "brick/disk/files.h"
#include "server/bookkeeping.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool check_usable(const ServedBrick *served, GError **error)
{
    return served->presence.probe.finding != FOUND_UNUSABLE ||
           fail(error, ENODEV, "brick %s %s", served->path, served->presence.problem);
}

// A recruit that no mount wants any more must not go on healing, or crowd out the next one.
static void dial_fellows(ServedBrick *served)
{
    const Identity *self = &served->presence.probe.identity;
    g_autoptr(GPtrArray) books = g_ptr_array_new();
    guests_list_books(&served->guests, books);
    if (self->number != RECRUIT || books->len > 0)
        g_ptr_array_insert(books, 0, &served->presence.book);
    mesh_update(served->mesh, self, (const AddressBook *const *)books->pdata, books->len);
}

// Returns whether the book has changed.
static bool review_addresses(ServedBrick *served)
{
    // First, so that no link to a member that has left is taken for one to its successor.
    dial_fellows(served);
    g_autoptr(GPtrArray) offers = g_ptr_array_new();
    guests_list_books(&served->guests, offers);
    BookNews news = {.members = &served->presence.probe.identity.members, .offers = offers};
    FOR_EACH_BRICK (number, members_numbers(news.members))
        news.reached[number - 1] = mesh_reached_at(served->mesh, number);
    if (!book_revise(&served->presence.book, &news))
        return false;
    hosted_brick_keep_addresses(served->hosted, &served->presence.book);
    dial_fellows(served);
    return true;
}

static void on_address_news(void *context)
{
    ServedBrick *served = context;
    if (review_addresses(served))
        served->changed(served->context);
}

static void log_identity(const ServedBrick *served)
{
    const Identity *self = &served->presence.probe.identity;
    if (self->number == RECRUIT)
        log_info("%s is a new brick for volume %s, and no member yet", served->path,
                 self->volume.text);
    else if (identity_is_retired(self))
        log_warning("%s has been removed from volume %s; to use it again, stop this daemon and "
                    "empty the directory",
                    served->path, self->volume.text);
    else
        log_info("%s is brick %u of %u of volume %s", served->path, self->number,
                 members_count(&self->members), self->volume.text);
}

static void on_members_changed(void *context, const Identity *identity)
{
    ServedBrick *served = context;
    served->presence.probe.identity = *identity;
    log_identity(served);
    review_addresses(served);
    served->changed(served->context);
}

static void start_brick(ServedBrick *served)
{
    Presence *presence = &served->presence;
    g_autofree char *note = g_strdup_printf("%ld mwfs-brick", (long)getpid());
    g_autofree char *holder = NULL;
    g_autoptr(GError) cause = NULL;
    int lock = directory_lock(served->path, note, &holder, &cause);
    BrickDisk *disk = lock < 0 ? NULL : brick_disk_open(served->path, lock, &cause);
    if (!disk && cause->code == EBUSY)
        presence_mark_unusable(presence, "is in use by process %s; stop that first",
                               holder ? holder : "?");
    else if (!disk)
        presence_mark_unusable(presence, "cannot be opened (%s); check its disk", cause->message);
    if (!disk)
        return;
    BrickConfig config = {.identity = presence->probe.identity,
                          .members_changed = on_members_changed,
                          .context = served,
                          .heal_rate = served->heal_rate,
                          .links = served->links};
    served->hosted = hosted_brick_start(served->reactor, disk, &presence->book, config);
    served->mesh = mesh_new(&(MeshConfig){.reactor = served->reactor,
                                          .trust = served->trust,
                                          .events = hosted_brick_events(&served->hosted),
                                          .reached = on_address_news,
                                          .context = served});
    log_identity(served);
    dial_fellows(served);
}

bool served_brick_refresh(ServedBrick *served, GError **error)
{
    if (served->hosted)
        return true;
    brick_disk_examine(served->path, &served->presence);
    if (served->presence.probe.finding == FOUND_BRICK)
        start_brick(served);
    return check_usable(served, error);
}

bool served_brick_format(ServedBrick *served, const FormatOrder *order, GError **error)
{
    if (!served_brick_refresh(served, error))
        return false;
    g_autoptr(GError) cause = NULL;
    if (served->hosted || format_order_run(order, served->path, &cause))
        return served_brick_refresh(served, error);
    presence_mark_unusable(&served->presence, "%s", cause->message);
    return check_usable(served, error);
}

void served_brick_receive_guest(ServedBrick *served, Guest *guest, void *caller,
                                const AddressBook *book)
{
    guest_arrive(guest, caller, book);
    on_address_news(served);
}

void served_brick_lose_guest(ServedBrick *served, Guest *guest)
{
    guest_leave(guest, served->reactor->clock.steady);
    dial_fellows(served);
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
    if (served->hosted)
        hosted_brick_stop(served->hosted);
    g_clear_pointer(&served->hosted, hosted_brick_free);
    g_clear_pointer(&served->mesh, mesh_free);
    guests_clear(&served->guests);
    descriptor_close(g_steal_fd(&served->marker));
}
