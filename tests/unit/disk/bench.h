// A store under test. Each call makes the records that a mount would, and keeps in memory what the
// volume should then be.
#pragma once

#include "brick/disk/store.h"
#include "unit/disk/scratch.h"

#include <sys/stat.h>

// No file that is compared reaches past this.
#define MAX_TEST_FILE_BYTES (320 * KIB)
#define MAX_TEST_PAGES (MAX_TEST_FILE_BYTES / PAGE_BYTES)

typedef struct Object Object;

typedef struct Name {
    char *text;
    Cookie cookie;
    Object *child;
} Name;

struct Object {
    Attributes attributes;
    GByteArray *data; // a file's bytes, or a symbolic link's target
    bool pages[MAX_TEST_PAGES];
    bool was_punched_past_end; // where ext4 frees nothing
    GPtrArray *names;          // of Name, by cookie
    GHashTable *xattrs;
};

typedef struct Bench {
    const char *path;
    Store *store;
    Object *root;
    GPtrArray *objects; // all that are not destroyed, by id
    GPtrArray *history; // every Block
    GPtrArray *journal; // every Block since the checkpoint
    unsigned applied;   // of those
    Position position;
    Position checkpoint;
    uint64_t counter;
    const GString *log;
} Bench;

// Opens BRICK, and makes the root.
Bench *bench_open(void);
void bench_close(Bench *bench);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bench, bench_close)

void bench_emit(Bench *bench, Record record);
bool bench_try_apply(Bench *bench, GError **error);
void bench_apply(Bench *bench);
void bench_checkpoint(Bench *bench);
void bench_crash(Bench *bench);
// Opens the store again and applies the journal, a few blocks at a time.
void bench_replay(Bench *bench);
// A replay, with its checkpoint.
void bench_recover(Bench *bench);
GBytes *bench_query(Bench *bench, Query query);
char *object_path(ObjectId id);
char *object_path_in(const char *brick_path, ObjectId id);

// Applies what is pending. Then the answers, the plain tree and the objects must be as expected,
// and nothing may have been logged.
void bench_check(Bench *bench);
// The comparison alone, for any store that has had all the blocks.
void bench_compare(const Bench *bench, const char *path, Store *store);

Name *find_name(const Object *directory, const char *text);
Object *do_make(Bench *bench, Object *directory, const char *name, uint32_t mode);
Object *do_symlink(Bench *bench, Object *directory, const char *name, const char *target);
void do_link(Bench *bench, Object *directory, const char *name, Object *child);
void do_unlink(Bench *bench, Object *directory, const char *name);
void do_rename(Bench *bench, Object *from, const char *name, Object *to, const char *new_name,
               bool exchange);
void do_destroy(Bench *bench, Object *object);
// After a change to `object->attributes`.
void do_setattr(Bench *bench, Object *object);
// With no value, removes it.
void do_xattr(Bench *bench, Object *object, const char *name, const char *value);

void do_write(Bench *bench, Object *file, uint64_t offset, Bytes data);
void do_write_text(Bench *bench, Object *file, uint64_t offset, const char *text);
void do_resize(Bench *bench, Object *file, uint64_t size);
void do_punch(Bench *bench, Object *file, Range range);
void do_allocate(Bench *bench, Object *file, Range range);
