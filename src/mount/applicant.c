#include "mount/applicant.h"

#include "base/path.h"
#include "mount/mount_point.h"

#include <errno.h>

static bool refuse_inside(const char *address, GError **error)
{
    return fail(error, EINVAL, "brick %s lies inside the mount point; keep them apart", address);
}

bool applicant_check_address(const Volume *volume, const char *address, GError **error)
{
    Address parsed;
    if (strchr(address, ',') || strlen(address) >= MAX_SOURCE_BYTES)
        return fail(error, EINVAL,
                    "SOURCE could not name brick %s; use a name with no comma, of under %d bytes",
                    address, MAX_SOURCE_BYTES);
    if (!brick_name_is_address(address))
        return true;
    if (mount_point_covers_socket(volume->config.mount_point, address))
        return refuse_inside(address, error);
    return address_parse(address, &parsed, error) &&
           (trust_allows(volume->config.trust, &parsed) ||
            fail(error, EINVAL,
                 "brick %s is reached by TCP; first mount the volume with key=FILE, or insecure",
                 address));
}

static bool check_apart(const Volume *volume, const Site *site, GError **error)
{
    const char *path = site->local ? site->local->real_path : NULL;
    if (!path)
        return true;
    if (path_is_within(path, volume->config.mount_point))
        return refuse_inside(site->address, error);
    FOR_EACH_SITE (other, &volume->roster) {
        const char *outer = other->local && site_identity(other) ? other->local->real_path : NULL;
        if (outer && !g_str_equal(path, outer) && path_is_within(path, outer))
            return fail(error, EINVAL, "brick %s lies inside brick %s; keep them apart",
                        site->address, other->address);
    }
    return true;
}

bool applicant_check(const Volume *volume, const Site *site, GError **error)
{
    const Identity *own = &volume->roster.volume;
    const Presence *presence = site_presence(site);
    if (!presence) {
        g_autofree char *silence = site_describe_silence(site);
        return fail(error, EHOSTUNREACH, "brick %s %s", site->address, silence);
    }
    if (!check_apart(volume, site, error))
        return false;
    if (presence->probe.finding != FOUND_BRICK)
        return presence->probe.finding == FOUND_EMPTY ||
               fail(error, ENODEV, "brick %s %s", site->address, presence->problem);

    const Identity *found = &presence->probe.identity;
    const char *cure =
        site->remote ? "stop its daemon, empty its directory and start it again" : "empty it";
    BrickNumber number = members_find(&own->members, &found->id);
    if (!uuid_equal(&found->volume, &own->volume))
        return fail(error, EEXIST, "brick %s belongs to another volume (%s); to use it here, %s",
                    site->address, found->volume.text, cure);
    if (number != 0)
        return fail(error, EEXIST, "%s is brick %u of this volume already; name an empty one",
                    site->address, number);
    return found->number == RECRUIT ||
           fail(error, EEXIST, "brick %s has been removed from this volume; to use it again, %s",
                site->address, cure);
}
