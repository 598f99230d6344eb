#include "choices.h"

#define SEED_BYTES 1024

static Bytes unused;

void choices_begin(Bytes input)
{
    unused = input;
}

bool choices_remain(void)
{
    return unused.size > 0;
}

void add_random_seeds(GPtrArray *seeds, unsigned count)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    while (count-- > 0) {
        uint8_t seed[SEED_BYTES];
        for (size_t i = 0; i < sizeof seed; i++)
            seed[i] = (uint8_t)g_rand_int(dice);
        g_ptr_array_add(seeds, g_bytes_new(seed, sizeof seed));
    }
}

unsigned choose_below(unsigned count)
{
    if (unused.size == 0)
        return 0;
    unused.size--;
    return *unused.data++ % count;
}

bool one_in(unsigned count)
{
    return choose_below(count) == count - 1;
}

uint64_t choose_extreme(void)
{
    // The last wraps round to zero.
    static const unsigned powers[] = {31, 32, 40, 44, 46, 62, 63, 64};
    unsigned power = CHOOSE_FROM(powers);
    return (UINT64_C(2) << (power - 1)) - choose_below(3);
}

uint64_t choose_near(uint64_t sensible)
{
    switch (choose_below(24)) {
    case 1:
    case 2:
        return sensible + 1;
    case 3:
        return sensible - (sensible > 0);
    case 4:
        return choose_below(8);
    case 5:
        return choose_extreme();
    default:
        return sensible;
    }
}
