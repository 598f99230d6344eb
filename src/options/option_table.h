// Every mount option, as data. options.c gives the rows their effect.
#pragma once

#include "options/options.h"

typedef enum OptionId {
    OPTION_WINDOW,
    OPTION_FLUSH_BEHIND,
    OPTION_CLOSE_WAIT,
    OPTION_MULTI_WRITE,
    OPTION_CONFIRMS,
    OPTION_MIN_CONFIRMS,
    OPTION_REDUNDANCY,
    OPTION_BLOCK_SIZE,
    OPTION_CHAIN,
    OPTION_MAP,
    OPTION_COMMIT_BUFFER,
    OPTION_COMMIT_INTERVAL,
    OPTION_BRICK_TIMEOUT,
    OPTION_LEASE_TIMEOUT,
    OPTION_TIMEOUT,
    OPTION_HEAL_RATE,
    OPTION_KEY,
    OPTION_INSECURE,
    OPTION_CREATE,
    OPTION_COUNT,
} OptionId;

// How a value is written, and the type of its field in Options.
typedef enum ValueKind {
    VALUE_SIZE,   // uint64_t
    VALUE_TIME,   // Nanos
    VALUE_NUMBER, // unsigned
    VALUE_SWITCH, // bool
    VALUE_MAP,    // uint64_t
    VALUE_PATH,   // char *
} ValueKind;

typedef struct Option {
    const char *name;
    const char *alias;
    ValueKind kind;
    size_t offset; // in Options
    uint64_t initial;
    uint64_t least; // the range of a size, a time or a number
    uint64_t most;
    const char *argument;        // in the help; NULL shows the bare name
    const char *derived_default; // in the help, where `initial` does not tell
    const char *meaning;
} Option;

extern const Option option_table[OPTION_COUNT];

// An option that any filesystem takes. One that changes nothing here is for mount(8) or systemd,
// or says what mwfs does anyway.
typedef struct GenericOption {
    const char *pattern; // a name, in which * stands for any text
    unsigned long sets;  // mount flags
    unsigned long clears;
    bool takes_value;
    bool allows_other;
} GenericOption;

// Ends with an empty row.
extern const GenericOption generic_options[];

// By either spelling; NULL if there is none.
const Option *option_find(const char *name);
const GenericOption *generic_option_find(const char *name);
// The known name that `name` is most likely a slip for.
const char *option_nearest(const char *name);

// For every kind but VALUE_PATH.
uint64_t option_get(const Option *option, const Options *options);
void option_set(const Option *option, Options *options, uint64_t value);
// For VALUE_PATH. The path is copied, and may be NULL.
const char *option_get_path(const Option *option, const Options *options);
void option_set_path(const Option *option, Options *options, const char *path);
