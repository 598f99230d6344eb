#include "ctl/progress.h"

#include "base/clock.h"
#include "base/log.h"
#include "options/quantity.h"

#include <stdio.h>
#include <unistd.h>

#define LINE_INTERVAL (10 * SECOND)
#define CLEAR_LINE "\r\033[K"
#define FULL_BAR "##############################"
#define BAR_COLUMNS ((int)sizeof FULL_BAR - 1)

ProgressLine progress_begin(void)
{
    return (ProgressLine){.redraws = isatty(STDERR_FILENO), .began = clock_steady()};
}

void progress_clear(const ProgressLine *line)
{
    if (line->redraws)
        fputs(CLEAR_LINE, stderr);
}

void progress_show(ProgressLine *line, const char *text)
{
    Nanos now = clock_steady();
    if (now < line->due)
        return;
    g_autofree char *shown = printable_text(text);
    progress_clear(line);
    fprintf(stderr, "%s%s", shown, line->redraws ? "" : "\n");
    line->due = now + (line->redraws ? REDRAW_INTERVAL : LINE_INTERVAL);
}

void progress_show_share(ProgressLine *line, const char *text, uint64_t done, uint64_t total)
{
    if (clock_steady() < line->due)
        return;
    double share = done < total ? (double)done / (double)total : 1;
    double spent = (double)(clock_steady() - line->began);
    g_autoptr(GString) out = g_string_new(NULL);
    g_string_printf(out, "%s [%-*.*s] %3u%%", text, BAR_COLUMNS, (int)(share * BAR_COLUMNS),
                    FULL_BAR, (unsigned)(100 * share));
    if (spent >= SECOND && share >= 0.001)
        g_string_append_printf(
            out, ", %s left",
            format_rough_time(((uint64_t)(spent * (1 - share) / share / SECOND) + 1) * SECOND)
                .text);
    progress_show(line, out->str);
}
