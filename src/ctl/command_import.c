#include "ctl/commands.h"

#include "base/log.h"
#include "base/path.h"
#include "brick/disk/layout.h"
#include "ctl/advice.h"
#include "ctl/known_bricks.h"
#include "ctl/mount_table.h"
#include "ctl/progress.h"
#include "ctl/survivor_text.h"
#include "options/quantity.h"
#include "rescue/import.h"

#include <errno.h>

static bool check_apart_from_mounts(const char *path, GError **error)
{
    g_autofree char *real = canonical_mount_point(path, NULL);
    g_autoptr(GPtrArray) mounts = mount_table_list(0);
    for (unsigned i = 0; real && i < mounts->len; i++) {
        const char *mount_point = ((const MountEntry *)mounts->pdata[i])->mount_point;
        if (path_is_within(real, mount_point))
            return fail(error, EINVAL, "it is on the mwfs mount %s; name a directory outside that",
                        mount_point);
        if (path_is_within(mount_point, real))
            return fail(error, EINVAL, "it holds the mwfs mount %s; keep them apart", mount_point);
    }
    return true;
}

static void on_progress(void *line, uint64_t done, uint64_t total)
{
    progress_show_share(line, "Importing", done, total);
}

static void print_plan(const Import *import)
{
    const Census *census = &import->census;
    g_autoptr(GString) out = g_string_new(NULL);
    if (census->names > 0 || !import->resumes)
        add_line(out, "%s has %s and %sB of data.", import->path,
                 count_of(census->names, "name").text, format_rough_size(census->bytes).text);
    if (census->is_gluster)
        add_line(out,
                 "It is a GlusterFS brick, and GlusterFS's own folders and xattrs are left out. "
                 "It cannot tell whether it is behind; `gluster volume heal VOLUME info` must list "
                 "nothing.");
    if (import->resumes)
        add_line(out, "An earlier import was cut short, and this one goes on from there.");
    fputs(out->str, stdout);
    fflush(stdout);
}

static void print_outcome(const Import *import, const Uuid *volume)
{
    g_autoptr(GString) out = g_string_new(NULL);
    add_line(out, "%s is now brick 1 of volume %s.", import->path, volume->text);
    add_line(out, "Mount it, change its files only through the mount from now on, and add bricks "
                  "with `mwfsctl add-brick`.");
    if (import->census.is_gluster)
        add_line(out,
                 "Remove %s/" PRIVATE_NAME "/" LEFT_OUT_NAME
                 ": it keeps the space of files that you delete.",
                 import->path);
    fputs(out->str, stdout);
}

int command_import(Arguments *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = path_absolute(arguments->path);
    ProgressLine line;
    Import import = {path, on_progress, .context = &line};
    Uuid volume;
    process_prepare();
    if (check_apart_from_mounts(path, &error) && import_plan(&import, &error)) {
        print_plan(&import);
        line = progress_begin();
        if (arguments->dry_run) {
            puts("It can be imported. Nothing has been changed.");
            return EXIT_SUCCESS;
        }
        import_perform(&import, &volume, &error);
        progress_clear(&line);
    }
    if (error) {
        log_error("cannot import %s: %s", path, error->message);
        return EXIT_FAILURE;
    }
    known_bricks_add(path);
    print_outcome(&import, &volume);
    return EXIT_SUCCESS;
}

int command_seed(Arguments *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = path_absolute(arguments->path);
    if (!check_apart_from_mounts(path, &error) || !import_as_seed(path, &error)) {
        log_error("cannot make %s a seed: %s", path, error->message);
        return EXIT_FAILURE;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    add_line(out, "The files are in %s/" PRIVATE_NAME "/" SEED_NAME " now.", path);
    add_line(out,
             "`mwfsctl add-brick` takes those that the volume has, and leaves the rest there.");
    add_line(out, "A file that differs from the volume's is then overwritten, even if it is newer, "
                  "and no copy is kept.");
    fputs(out->str, stdout);
    return EXIT_SUCCESS;
}
