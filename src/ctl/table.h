// Text in aligned columns, for people.
#pragma once

#include <glib.h>

typedef struct Table Table;

Table *table_new(unsigned columns);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

// Fills the next cell, row by row. The text passes through printable_text.
void table_add(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
// Appends the rows, indented.
void table_render(const Table *table, GString *out);
