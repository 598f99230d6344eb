#include "ctl/commands.h"

#include "base/log.h"
#include "ctl/target.h"

int command_sync(Arguments *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) result = target_find_and_ask(arguments->path, "sync", &error);
    if (!result) {
        log_error("%s", error->message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
