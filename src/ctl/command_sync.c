#include "ctl/commands.h"

#include "base/log.h"
#include "ctl/target.h"

int command_sync(Arguments *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(MountEntry) mount = target_find(arguments->path, &error);
    g_autoptr(json_t) result = mount ? target_ask(mount, "sync", &error) : NULL;
    if (!result) {
        log_error("%s", error->message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
