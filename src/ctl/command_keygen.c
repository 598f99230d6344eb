#include "ctl/commands.h"

#include "base/log.h"
#include "net/key.h"

int command_keygen(Arguments *arguments)
{
    g_autoptr(GError) error = NULL;
    if (!key_generate(arguments->path, &error)) {
        log_error("%s", error->message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
