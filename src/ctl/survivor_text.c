#include "ctl/survivor_text.h"

#include <inttypes.h>
#include <stdio.h>

Phrase count_of(uint64_t count, const char *noun)
{
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%" PRIu64 " %s%s", count, noun,
             count == 1 ? "" : "s");
    return phrase;
}

Phrase last_commit_of(const Survivor *survivor)
{
    Position position = survivor_committed(survivor);
    if (position.stream == 0)
        return (Phrase){"none that is known"};
    int64_t seconds = journal_written_at(survivor->journal);
    g_autoptr(GDateTime) time = seconds > 0 ? g_date_time_new_from_unix_local(seconds) : NULL;
    g_autofree char *when = time ? g_date_time_format(time, "%F %T %Z") : NULL;
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s (block %" PRIu64 " of stream %" PRIu64 ")",
             when ? when : "at an unknown time", position.block, position.stream);
    return phrase;
}
