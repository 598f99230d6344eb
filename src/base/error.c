#include "base/error.h"

#include <errno.h>

static GQuark domain(void)
{
    return g_quark_from_static_string("mwfs");
}

bool fail(GError **error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error_literal(error, domain(), code, text);
    return false;
}

bool fail_errno(GError **error, const char *format, ...)
{
    int code = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return fail(error, code, "%s: %s", text, g_strerror(code));
}
