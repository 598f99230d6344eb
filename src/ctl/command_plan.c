#include "ctl/commands.h"

#include "base/log.h"
#include "ctl/json.h"
#include "ctl/plan_report.h"

int command_plan(Arguments *arguments)
{
    g_autoptr(GError) error = NULL;
    if (!options_resolve(&arguments->options, arguments->bricks, &error)) {
        log_error("%s", error->message);
        return EXIT_USAGE;
    }
    g_autoptr(json_t) plan = arguments->json ? plan_to_json(&arguments->options) : NULL;
    g_autofree char *text =
        plan ? json_to_line(plan, JSON_INDENT(2)) : plan_to_text(&arguments->options);
    fputs(text, stdout);
    return EXIT_SUCCESS;
}
