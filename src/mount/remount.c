#include "mount/remount.h"

#include "ctl/target.h"
#include "net/key.h"

#include <errno.h>
#include <sys/mount.h>

// The daemon acts on these itself.
#define FIXED_FLAGS (MS_SYNCHRONOUS | MS_DIRSYNC)
#define UNMOUNT_CURE "unmount, and mount again"

// mount(8) repeats all that fstab has, so an option is refused only if it would change.
static bool check_options(const Options *options, const json_t *in_force, GError **error)
{
    g_autoptr(json_t) wanted = options_to_json(options);
    const char *name;
    json_t *value;
    json_object_foreach (wanted, name, value) {
        const json_t *present = json_object_get(in_force, name);
        bool may_change =
            g_str_equal(name, "create") || (g_str_equal(name, "key") && json_is_string(present));
        if (options_were_given(options, name) && !may_change && !json_equal(value, present))
            return fail(error, EINVAL, "a remount cannot change %s; " UNMOUNT_CURE, name);
    }
    return true;
}

static bool change_key(const MountEntry *entry, const Key *key, const char *path, GError **error)
{
    g_autofree char *text = g_base64_encode(key_bytes(key), KEY_BYTES);
    g_autoptr(json_t) request =
        json_pack("{ss ss so}", "command", "change-key", "key", text, "path", json_printable(path));
    g_autoptr(json_t) result = target_request(entry, request, error);
    return result != NULL;
}

static bool change_flags(const MountEntry *entry, unsigned long flags, GError **error)
{
    const unsigned long changeable = MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_NOATIME;
    if (((flags ^ entry->flags) & changeable) == 0)
        return true;
    if (mount(NULL, entry->mount_point, NULL, flags | (entry->flags & FIXED_FLAGS), NULL) != 0)
        return errno == EBUSY
                   ? fail(error, EBUSY, "%s has files open for writing; close them first",
                          entry->mount_point)
                   : fail_errno(error, "cannot remount %s", entry->mount_point);
    if (!(flags & MS_RDONLY))
        return true;
    g_autoptr(json_t) synced = target_ask(entry, "sync", error);
    return synced != NULL;
}

bool remount(const char *path, const Options *options, bool is_dry_run, GError **error)
{
    g_autoptr(MountEntry) entry = target_find(path, error);
    g_autoptr(json_t) status = entry ? target_ask(entry, "status", error) : NULL;
    if (!status || !check_options(options, json_object_get(status, "options"), error))
        return false;
    if (options->mount_flags & ~entry->flags & FIXED_FLAGS)
        return fail(error, EINVAL, "a remount cannot add sync or dirsync; " UNMOUNT_CURE);
    g_autoptr(Key) key = options->key_path ? key_load(options->key_path, error) : NULL;
    if (options->key_path && !key)
        return false;
    return is_dry_run || ((!key || change_key(entry, key, options->key_path, error)) &&
                          change_flags(entry, options->mount_flags, error));
}
