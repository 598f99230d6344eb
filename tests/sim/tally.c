#include "tally.h"

#include <glib.h>
#include <stdatomic.h>
#include <sys/mman.h>

static const char *const names[TALLIES] = {
    [TALLY_FAULT] = "passing faults",
    [TALLY_DAMAGE] = "damaged disks",
    [TALLY_SEAL] = "streams sealed",
    [TALLY_SOLE_SEAL] = "of them by a sole brick",
    [TALLY_COPY] = "indexes copied",
    [TALLY_FILL] = "pages fetched",
    [TALLY_CHANGE] = "changes of members",
    [TALLY_DROP] = "live mounts dropped",
    [TALLY_LOSS] = "mounts that lost changes while others went on",
    [TALLY_STALE] = "calls on objects that were gone",
    [TALLY_LOCK_WAIT] = "locks granted after a wait",
};

static atomic_ulong *counts;

void tally_share(void)
{
    counts = mmap(NULL, TALLIES * sizeof *counts, PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    g_assert(counts != MAP_FAILED);
}

void tally(Tally what)
{
    if (counts)
        counts[what]++;
}

void tally_print(FILE *out)
{
    for (Tally what = 0; what < TALLIES; what++)
        if (counts[what] > 0)
            fprintf(out, "%10lu %s\n", (unsigned long)counts[what], names[what]);
}
