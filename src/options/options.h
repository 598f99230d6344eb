// The mount options: one table that parses them, checks them, and prints them.
#pragma once

#include "base/error.h"
#include "replica/config.h"
#include "wb/config.h"

#include <jansson.h>
#include <stdio.h>

#define MAX_HEAL_RATE (64 * GIB)

typedef struct Options {
    WbConfig wb;
    ReplicaConfig replica;
    bool close_wait;
    char *key_path;
    bool insecure;
    bool create;

    bool sloppy; // unknown options are passed over
    bool allow_other;
    unsigned long mount_flags; // MS_RDONLY and the like
    uint64_t given;            // a bit for each row of the table that was named
} Options;

Options options_default(void);
void options_clear(Options *options);

// Takes the text of one -o. A later setting wins.
bool options_parse(Options *options, const char *text, GError **error);
// `name` must be in the table.
bool options_were_given(const Options *options, const char *name);
// The fewest bricks that the options make sense for.
unsigned options_bricks_needed(const Options *options);
// Fills in the defaults that depend on N or on other options, and checks the rules between them.
bool options_resolve(Options *options, unsigned bricks, GError **error);
// The same for members whose numbers may have gaps.
bool options_resolve_for(Options *options, BrickSet numbers, GError **error);

// The generic options, in the words that libfuse knows. The caller frees the text.
char *options_for_fuse(const Options *options);
// The options in force by their first names, with sizes in bytes and times in seconds.
json_t *options_to_json(const Options *options);
// Such an object as NAME=VALUE texts, the way people type them. Free with g_strfreev.
char **options_describe(const json_t *object);
void options_print_help(FILE *out);
