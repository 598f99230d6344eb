// A seed that fails is of use only if it runs the same way again.
#include "check_main.h"
#include "story.h"

#include <glib.h>
#include <stdlib.h>

static char *trace_of(uint32_t seed)
{
    char *text;
    size_t size;
    FILE *trace = open_memstream(&text, &size);
    story_run(seed, trace);
    ck_assert_int_eq(fclose(trace), 0);
    return text;
}

// The other seed's run moves the heap, so an order that follows addresses would show.
START_TEST(a_seed_repeats_exactly)
{
    char *first = trace_of(_i);
    char *other = trace_of(_i + 100);
    char *second = trace_of(_i);
    ck_assert(g_str_equal(first, second));
    ck_assert(!g_str_equal(first, other));
    free(first);
    free(other);
    free(second);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_seed_repeats_exactly, 1, 6);
}
