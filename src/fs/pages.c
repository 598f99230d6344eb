#include "fs/pages.h"

GArray *pages_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Range));
}

Range pages_touched(Range range)
{
    return range_between(round_down(range.offset, PAGE_BYTES),
                         round_up(range_end(range), PAGE_BYTES));
}

Range pages_within(Range range)
{
    return range_between(round_up(range.offset, PAGE_BYTES),
                         round_down(range_end(range), PAGE_BYTES));
}

static Range run_at(const GArray *pages, guint index)
{
    return g_array_index(pages, Range, index);
}

static guint first_ending_after(const GArray *pages, uint64_t offset)
{
    guint low = 0;
    for (guint high = pages->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (range_end(run_at(pages, middle)) > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

uint64_t pages_count(const GArray *pages, Range range)
{
    uint64_t bytes = 0;
    for (guint i = first_ending_after(pages, range.offset);
         i < pages->len && run_at(pages, i).offset < range_end(range); i++)
        bytes += range_overlap(run_at(pages, i), range).length;
    return bytes;
}

// Takes out the runs from `first` that begin before `end`, and gives the span that they had.
static Range take_runs(GArray *pages, guint first, uint64_t end)
{
    guint last = first;
    while (last < pages->len && run_at(pages, last).offset < end)
        last++;
    if (last == first)
        return (Range){0};
    Range span = range_between(run_at(pages, first).offset, range_end(run_at(pages, last - 1)));
    g_array_remove_range(pages, first, last - first);
    return span;
}

void pages_add(GArray *pages, Range range)
{
    guint at = first_ending_after(pages, range.offset > 0 ? range.offset - 1 : 0);
    Range span = take_runs(pages, at, range_end(range) + 1);
    if (span.length > 0)
        range =
            range_between(MIN(span.offset, range.offset), MAX(range_end(span), range_end(range)));
    if (range.length > 0)
        g_array_insert_val(pages, at, range);
}

void pages_remove(GArray *pages, Range range)
{
    if (range.length == 0)
        return;
    guint at = first_ending_after(pages, range.offset);
    Range span = take_runs(pages, at, range_end(range));
    if (span.length == 0)
        return;
    Range after = range_between(range_end(range), range_end(span));
    Range before = range_between(span.offset, range.offset);
    if (after.length > 0)
        g_array_insert_val(pages, at, after);
    if (before.length > 0)
        g_array_insert_val(pages, at, before);
}

const Range *pages_next(const GArray *pages, uint64_t offset)
{
    guint at = first_ending_after(pages, offset);
    return at < pages->len ? &g_array_index(pages, Range, at) : NULL;
}

bool pages_are_dense(const GArray *pages, uint64_t size)
{
    if (pages->len != 1)
        return pages->len == 0 && size == 0;
    return run_at(pages, 0).offset == 0 && run_at(pages, 0).length == round_up(size, PAGE_BYTES);
}
