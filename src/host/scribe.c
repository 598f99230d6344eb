#include "host/scribe.h"

#include "base/log.h"
#include "brick/disk/directory.h"
#include "net/worker.h"

struct Scribe {
    const BrickDisk *disk;
    Worker *worker;
    GBytes *book;    // the last one asked for
    bool book_waits; // until the worker is idle, so that none pile up on a hung disk
    IdentityWritten *written;
    void *context;
};

typedef struct Paper {
    GBytes *book; // NULL for an identity
    Identity identity;
} Paper;

static void paper_free(void *item)
{
    Paper *paper = item;
    g_bytes_unref(paper->book);
    g_free(paper);
}

static void write_paper(void *context, void *item)
{
    const BrickDisk *disk = ((const Scribe *)context)->disk;
    const Paper *paper = item;
    g_autoptr(GError) error = NULL;
    if (paper->book ? !brick_disk_write_addresses(disk, paper->book, &error)
                    : !directory_rewrite_identity(disk->path, &paper->identity, &error))
        log_warning("brick %s: %s", disk->path, error->message);
}

static void hand_over_book(Scribe *scribe)
{
    if (scribe->book_waits)
        worker_submit(scribe->worker,
                      g_memdup2(&(Paper){.book = g_bytes_ref(scribe->book)}, sizeof(Paper)));
    scribe->book_waits = false;
}

static void on_written(void *context, void *item)
{
    Scribe *scribe = context;
    Paper *paper = item;
    hand_over_book(scribe);
    if (!paper->book)
        scribe->written(scribe->context, &paper->identity);
    paper_free(paper);
}

Scribe *scribe_new(struct ev_loop *loop, const BrickDisk *disk, const AddressBook *book,
                   IdentityWritten *written, void *context)
{
    Scribe *scribe = g_new(Scribe, 1);
    *scribe =
        (Scribe){disk, .book = address_book_encode(book), .written = written, .context = context};
    scribe->worker = worker_new(loop, &(WorkerConfig){.name = "scribe",
                                                      .run = write_paper,
                                                      .done = on_written,
                                                      .discard = paper_free,
                                                      .context = scribe,
                                                      .runs_all = true});
    return scribe;
}

void scribe_stop(Scribe *scribe)
{
    hand_over_book(scribe);
    worker_stop(scribe->worker);
}

void scribe_free(Scribe *scribe)
{
    hand_over_book(scribe);
    worker_free(scribe->worker);
    g_bytes_unref(scribe->book);
    g_free(scribe);
}

void scribe_write_identity(Scribe *scribe, const Identity *identity)
{
    Paper paper = {.identity = *identity};
    worker_submit(scribe->worker, g_memdup2(&paper, sizeof paper));
}

void scribe_write_addresses(Scribe *scribe, const AddressBook *book)
{
    g_autoptr(GBytes) encoded = address_book_encode(book);
    if (g_bytes_equal(encoded, scribe->book))
        return;
    g_bytes_unref(scribe->book);
    scribe->book = g_steal_pointer(&encoded);
    scribe->book_waits = true;
    if (worker_is_idle(scribe->worker))
        hand_over_book(scribe);
}
