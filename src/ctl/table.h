// Text in aligned columns, for people.
#pragma once

#include <glib.h>

typedef enum Colour {
    COLOUR_NONE,
    COLOUR_GOOD,
    COLOUR_BAD,
} Colour;

// Colours show only if standard output is a terminal that wants them.
void append_coloured(GString *out, Colour colour, const char *text);

typedef struct Table Table;

Table *table_new(unsigned columns);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

// Fills the next cell, row by row. The text passes through printable_text.
void table_add(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
void table_colour(Table *table, Colour colour); // of the last cell
// Appends the rows, indented.
void table_render(const Table *table, GString *out);
