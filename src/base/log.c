#include "base/log.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <syslog.h>

static LogSink *_Atomic current_sink = log_to_stderr;

void log_set_sink(LogSink *sink)
{
    current_sink = sink;
}

void log_to_stderr(LogLevel level, const char *line)
{
    fprintf(stderr, "%s: %s%s\n", program_invocation_short_name,
            level == LEVEL_WARNING ? "warning: " : "", line);
}

void log_to_syslog(LogLevel level, const char *line)
{
    static const int priorities[] = {
        [LEVEL_ERROR] = LOG_ERR, [LEVEL_WARNING] = LOG_WARNING, [LEVEL_INFO] = LOG_INFO};
    syslog(LOG_DAEMON | priorities[level], "%s", line);
}

void log_line(LogLevel level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = printable_text(text);
    LogSink *sink = current_sink;
    sink(level, line);
}

char *printable_text(const char *text)
{
    GString *printable = g_string_new(NULL);
    while (*text) {
        gunichar character = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(character) && !g_unichar_iscntrl(character)) {
            g_string_append_unichar(printable, character);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(printable, "\\x%02x", (unsigned char)*text++);
        }
    }
    return g_string_free(printable, FALSE);
}
