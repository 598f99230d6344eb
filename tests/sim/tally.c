#include "tally.h"

#include <glib.h>
#include <stdatomic.h>
#include <sys/mman.h>

static const char *const names[TALLIES] = {
    [TALLY_FAULT] = "passing faults",      [TALLY_DAMAGE] = "damaged disks",
    [TALLY_SEAL] = "streams sealed",       [TALLY_SOLE_SEAL] = "of them by a sole brick",
    [TALLY_COPY] = "indexes copied",       [TALLY_FILL] = "pages fetched",
    [TALLY_CHANGE] = "changes of members",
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
        fprintf(out, "%10lu %s\n", (unsigned long)counts[what], names[what]);
}
