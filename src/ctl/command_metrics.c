#include "ctl/commands.h"

#include "base/log.h"
#include "ctl/metrics.h"
#include "ctl/target.h"

int command_metrics(Arguments *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) metrics = target_find_and_ask(arguments->path, "metrics", &error);
    if (!metrics) {
        log_error("%s", error->message);
        return EXIT_FAILURE;
    }
    g_autofree char *text = metrics_to_text(metrics);
    fputs(text, stdout);
    return EXIT_SUCCESS;
}
