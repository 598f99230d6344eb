// One line for each event that an administrator may care about. Any thread may log.
#pragma once

#include <glib.h>

typedef enum LogLevel {
    LEVEL_ERROR,
    LEVEL_WARNING,
    LEVEL_INFO,
} LogLevel;

typedef void LogSink(LogLevel level, const char *line);

// The sink is log_to_stderr until this is called.
void log_set_sink(LogSink *sink);
void log_to_stderr(LogLevel level, const char *line);
void log_to_syslog(LogLevel level, const char *line);
// Limits the rate from now on, and gives each line its priority if systemd's journal is stderr.
// Call it before any thread starts.
void log_begin_daemon(void);

// The line passes through printable_text, so it may quote any file name.
void log_line(LogLevel level, const char *format, ...) G_GNUC_PRINTF(2, 3);

#define log_error(...) log_line(LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_line(LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LEVEL_INFO, __VA_ARGS__)

// A copy with control characters and invalid UTF-8 written as \xNN. The caller frees it.
char *printable_text(const char *text);
