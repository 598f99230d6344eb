#include "target.h"

#include "base/log.h"

#include <stdlib.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void discard_line(LogLevel level G_GNUC_UNUSED, const char *line G_GNUC_UNUSED)
{
}

// GLib would go on, or stop at a breakpoint, for which libFuzzer does not save the input.
static void abort_on_complaint(const char *domain, GLogLevelFlags level, const char *message,
                               void *context)
{
    g_log_default_handler(domain, level, message, context);
    abort();
}

static void write_seeds(const GPtrArray *seeds, const char *directory)
{
    for (unsigned i = 0; i < seeds->len; i++) {
        g_autofree char *path = g_strdup_printf("%s/%03u", directory, i);
        Bytes seed = bytes_of(seeds->pdata[i]);
        MUST(g_file_set_contents_full(path, (const char *)seed.data, (gssize)seed.size,
                                      G_FILE_SET_CONTENTS_NONE, 0644, &error));
    }
}

int LLVMFuzzerInitialize(int *argc G_GNUC_UNUSED, char ***argv G_GNUC_UNUSED)
{
    g_log_set_default_handler(abort_on_complaint, NULL);
    if (!g_getenv("MWFS_FUZZ_LOG"))
        log_set_sink(discard_line);
    g_autoptr(GPtrArray) seeds = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    make_seeds(seeds);
    const char *directory = g_getenv("MWFS_FUZZ_WRITE_SEEDS");
    if (directory) {
        write_seeds(seeds, directory);
        exit(EXIT_SUCCESS);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_input((Bytes){data, size});
    return 0;
}
