#include "host/formatting.h"

#include "brick/disk/directory.h"
#include "wire/greeting.h"

#include <errno.h>

static bool take_step(const FormatOrder *order, const char *path, GError **error)
{
    switch (order->step) {
    case FORMAT_WHOLE:
        return directory_format(path, &order->identity, error);
    case FORMAT_PLEDGE:
        return directory_pledge(path, &order->identity, error);
    case FORMAT_REDEEM:
        return directory_redeem_pledge(path, &order->identity.volume, error);
    }
    g_assert_not_reached();
}

bool format_order_run(const FormatOrder *order, const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    return take_step(order, path, &cause) || cause->code == EEXIST ||
           fail(error, cause->code, "cannot be formatted: %s", cause->message);
}

// An order to redeem carries no identity, so no daemon can mistake it for one to format.
GBytes *format_order_encode(const FormatOrder *order)
{
    Presence wanted = {.probe = {.finding = FOUND_BRICK, .identity = order->identity},
                       .is_being_made = order->step == FORMAT_PLEDGE};
    if (order->step == FORMAT_REDEEM) {
        wanted.probe.finding = FOUND_EMPTY;
        g_strlcpy(wanted.problem, order->identity.volume.text, sizeof wanted.problem);
    }
    return presence_encode(wanted);
}

bool format_order_decode(GBytes *payload, FormatOrder *order)
{
    Presence wanted;
    if (!presence_decode(payload, &wanted))
        return false;
    if (wanted.probe.finding == FOUND_BRICK) {
        *order = (FormatOrder){wanted.is_being_made ? FORMAT_PLEDGE : FORMAT_WHOLE,
                               wanted.probe.identity};
        return true;
    }
    *order = (FormatOrder){.step = FORMAT_REDEEM};
    Uuid *volume = &order->identity.volume;
    g_strlcpy(volume->text, wanted.problem, sizeof volume->text);
    return wanted.probe.finding == FOUND_EMPTY && g_uuid_string_is_valid(wanted.problem);
}
