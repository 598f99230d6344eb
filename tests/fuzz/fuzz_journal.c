// The journal's segments, with a divider between them. Whatever they hold, the journal must open,
// and keep what it is given next.
#include "brick/disk/journal.h"
#include "brick/disk/layout.h"
#include "brick/disk/segment.h"
#include "samples.h"
#include "scratch.h"
#include "target.h"

#include <inttypes.h>

#define DIVIDER "<segment>"
#define MAX_SEGMENTS 4

static Descriptor segments;

typedef struct Opened {
    Journal *journal;
    DiskImage image;
} Opened;

static Opened open_journal(void)
{
    Opened opened = {.image.blocks = g_array_new(FALSE, FALSE, sizeof(JournalBlock))};
    MUST((opened.journal = journal_open(BRICK, &opened.image, &error)));
    journal_check_against_store(opened.journal, &opened.image);
    return opened;
}

static void close_journal(Opened *opened)
{
    journal_close(opened->journal);
    g_array_unref(opened->image.blocks);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Opened, close_journal)

static char *segment_name(uint64_t number)
{
    return g_strdup_printf("%016" PRIx64, number);
}

static void add_seed(GPtrArray *seeds)
{
    GByteArray *seed = g_byte_array_new();
    g_autoptr(GArray) numbers = segment_numbers(segments);
    for (unsigned i = 0; i < numbers->len; i++) {
        g_autofree char *name = segment_name(g_array_index(numbers, uint64_t, i));
        g_autoptr(GBytes) segment = get_file(segments, name);
        if (i > 0)
            g_byte_array_append(seed, (const uint8_t *)DIVIDER, strlen(DIVIDER));
        g_byte_array_append(seed, bytes_of(segment).data, (guint)bytes_of(segment).size);
    }
    g_ptr_array_add(seeds, g_byte_array_free_to_bytes(seed));
}

static void commit(const Block *block, Ledger ledger)
{
    g_auto(Opened) opened = open_journal();
    MUST(journal_append(opened.journal, block, &error) &&
         journal_sync(opened.journal, &ledger, &error));
}

// The journal then goes on in a new segment.
static void tear_first_segment(void)
{
    g_autofree char *name = segment_name(FIRST_SEGMENT);
    g_autoptr(GBytes) whole = get_file(segments, name);
    put_file(segments, name, (Bytes){bytes_of(whole).data, bytes_of(whole).size - 1});
}

void make_seeds(GPtrArray *seeds)
{
    static const uint8_t early_data[16 * KIB];
    Record early = {RECORD_WRITE,
                    2,
                    {early_data, sizeof early_data},
                    .write = {.offset = MIB, .size = 2 * MIB, .fresh = true}};
    g_autoptr(Block) outlined = block_of((Position){2, 1}, &early, 1);
    g_autoptr(Block) whole = block_of((Position){2, 2}, &(Record){RECORD_DESTROY, .id = 3}, 1);
    scratch_enter();
    scratch_format(sample_identity(1, 2));
    g_auto(Descriptor) private_directory = open_private_directory(BRICK);
    segments = open_directory(private_directory, JOURNAL_NAME);
    add_seed(seeds);
    commit(outlined, (Ledger){0});
    add_seed(seeds);
    tear_first_segment();
    commit(whole, sample_ledger());
    add_seed(seeds);
}

static void put_segments(Bytes rest)
{
    empty_directory(segments);
    for (uint64_t number = FIRST_SEGMENT; number <= MAX_SEGMENTS; number++) {
        const uint8_t *divider = memmem(rest.data, rest.size, DIVIDER, strlen(DIVIDER));
        size_t size = divider ? (size_t)(divider - rest.data) : rest.size;
        g_autofree char *name = segment_name(number);
        if (size > 0)
            put_file(segments, name, (Bytes){rest.data, size});
        if (!divider)
            return;
        rest = (Bytes){divider + strlen(DIVIDER), rest.size - size - strlen(DIVIDER)};
    }
}

static Block *load(const Opened *opened, Position position)
{
    Block *block;
    journal_load(opened->journal, position, &block, &(uint64_t){0}, NULL);
    g_assert(!block || position_equal(block->position, position));
    return block;
}

static GBytes *encode_ledger(Ledger ledger)
{
    uint8_t bytes[MAX_LEDGER_BYTES];
    Codec writer = codec_writer(bytes, sizeof bytes);
    // Damage anywhere may set these.
    ledger.doubted = ledger.rebuild = false;
    codec_ledger(&writer, &ledger);
    return g_bytes_new(bytes, writer.at);
}

static Ledger load_all(void)
{
    g_auto(Opened) opened = open_journal();
    for (unsigned i = 0; i < opened.image.blocks->len; i++)
        block_unref(load(&opened, g_array_index(opened.image.blocks, JournalBlock, i).position));
    return opened.image.ledger;
}

void try_input(Bytes input)
{
    put_segments(input);
    Ledger ledger = load_all();
    ledger.starts++;
    g_autoptr(Block) next = sample_block((Position){UINT64_C(0x7e57ab1e5eed), 1});
    commit(next, ledger);

    g_auto(Opened) opened = open_journal();
    g_autoptr(GBytes) given = encode_ledger(ledger);
    g_autoptr(GBytes) kept = encode_ledger(opened.image.ledger);
    assert_same_bytes(bytes_of(given), bytes_of(kept));
    g_autoptr(Block) loaded = load(&opened, next->position);
    g_assert(loaded);
}
