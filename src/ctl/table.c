#include "ctl/table.h"

#include "base/log.h"

#include <stdint.h>
#include <unistd.h>

#define GAP 2

struct Table {
    unsigned columns;
    size_t *widths;
    GPtrArray *cells;
    GByteArray *colours;
};

void append_coloured(GString *out, Colour colour, const char *text)
{
    const char *refusal = g_getenv("NO_COLOR");
    if (colour == COLOUR_NONE || !isatty(STDOUT_FILENO) || (refusal && *refusal) ||
        g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        g_string_append(out, text);
    else
        g_string_append_printf(out, "\033[%sm%s\033[0m", colour == COLOUR_GOOD ? "32" : "1;31",
                               text);
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (!g_unichar_iszerowidth(character))
            width += g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

Table *table_new(unsigned columns)
{
    g_assert(columns > 0);
    Table *table = g_new0(Table, 1);
    *table = (Table){columns, g_new0(size_t, columns), g_ptr_array_new_with_free_func(g_free),
                     g_byte_array_new()};
    return table;
}

void table_free(Table *table)
{
    g_free(table->widths);
    g_ptr_array_unref(table->cells);
    g_byte_array_unref(table->colours);
    g_free(table);
}

void table_add(Table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *cell = printable_text(text);
    size_t *width = &table->widths[table->cells->len % table->columns];
    *width = MAX(*width, width_of(cell));
    g_ptr_array_add(table->cells, cell);
    g_byte_array_append(table->colours, &(uint8_t){COLOUR_NONE}, 1);
}

void table_colour(Table *table, Colour colour)
{
    table->colours->data[table->colours->len - 1] = colour;
}

void table_render(const Table *table, GString *out)
{
    g_assert(table->cells->len % table->columns == 0);
    size_t padding = GAP;
    for (unsigned i = 0; i < table->cells->len; i++) {
        const char *cell = table->cells->pdata[i];
        unsigned column = i % table->columns;
        g_string_append_printf(out, "%*s", (int)padding, "");
        append_coloured(out, table->colours->data[i], cell);
        padding = table->widths[column] - width_of(cell) + GAP;
        if (column == table->columns - 1) {
            g_string_append_c(out, '\n');
            padding = GAP;
        }
    }
}
