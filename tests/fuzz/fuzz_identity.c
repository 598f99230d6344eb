// The identity file. One that is accepted must be the same once written and read again.
#include "brick/disk/identity_file.h"
#include "brick/disk/layout.h"
#include "samples.h"
#include "scratch.h"
#include "target.h"
#include "wire/greeting.h"

static Descriptor directory;

static void add_seed(GPtrArray *seeds, Identity identity)
{
    MUST(identity_file_write(directory, &identity, &error));
    g_ptr_array_add(seeds, get_file(directory, IDENTITY_NAME));
}

void make_seeds(GPtrArray *seeds)
{
    scratch_enter();
    directory = open_brick(BRICK);
    add_seed(seeds, sample_identity(1, 1));
    add_seed(seeds, sample_identity(RECRUIT, MAX_BRICKS));
    Identity recovered = sample_identity(3, 3);
    recovered.former_volume = sample_uuid(0);
    recovered.members.ids[1] = (Uuid){0};
    recovered.members.after = (Position){2, 9};
    add_seed(seeds, recovered);
}

void try_input(Bytes input)
{
    put_file(directory, IDENTITY_NAME, input);
    Identity identity;
    if (!identity_file_read(directory, &identity, NULL))
        return;
    Identity again;
    MUST(identity_file_write(directory, &identity, &error) &&
         identity_file_read(directory, &again, &error));
    g_autoptr(GBytes) before = introduction_encode((Introduction){true, identity});
    g_autoptr(GBytes) after = introduction_encode((Introduction){true, again});
    assert_same_bytes(bytes_of(before), bytes_of(after));
}
