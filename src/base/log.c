#include "base/log.h"

#include "base/clock.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#define BURST_LINES 200
#define TIME_PER_LINE (500 * MILLISECOND)

static const int priorities[] = {
    [LEVEL_ERROR] = LOG_ERR, [LEVEL_WARNING] = LOG_WARNING, [LEVEL_INFO] = LOG_INFO};

static LogSink *_Atomic current_sink = log_to_stderr;

static struct {
    GMutex lock;
    bool is_on;
    Nanos paid_until; // each line moves this on, and it may not get too far ahead of the time
    unsigned dropped;
} limit;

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
    syslog(LOG_DAEMON | priorities[level], "%s", line);
}

static void log_to_journal(LogLevel level, const char *line)
{
    fprintf(stderr, "<%d>%s\n", priorities[level], line);
}

// The variable is inherited, so it may describe another stream than this process has.
static bool stderr_is_journal(void)
{
    struct stat status;
    if (fstat(STDERR_FILENO, &status) != 0)
        return false;
    g_autofree char *own =
        g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return g_strcmp0(g_getenv("JOURNAL_STREAM"), own) == 0;
}

void log_begin_daemon(void)
{
    limit.is_on = true;
    if (stderr_is_journal())
        log_set_sink(log_to_journal);
}

static bool is_within_limit(LogSink *sink)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&limit.lock);
    Nanos now = clock_steady();
    if (limit.paid_until - now > BURST_LINES * TIME_PER_LINE) {
        if (limit.dropped++ == 0)
            sink(LEVEL_WARNING, "there is too much to log; some lines will be left out");
        return false;
    }
    limit.paid_until = MAX(limit.paid_until, now) + TIME_PER_LINE;
    if (limit.dropped > 0 && limit.paid_until - now < BURST_LINES * TIME_PER_LINE / 2) {
        g_autofree char *line = g_strdup_printf("%u lines were left out", limit.dropped);
        sink(LEVEL_WARNING, line);
        limit.dropped = 0;
    }
    return true;
}

void log_line(LogLevel level, const char *format, ...)
{
    LogSink *sink = current_sink;
    if (limit.is_on && !is_within_limit(sink))
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = printable_text(text);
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
