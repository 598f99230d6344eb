#include "brick/disk/removals.h"

#define SELECT_REMOVAL "SELECT serial, kind, id, first, beyond, stream, block FROM removals "

bool removals_add(Database *index, const Removal *removal, GError **error)
{
    return database_run(index, "INSERT INTO removals VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                        VALUES(number_value(removal->kind), number_value(removal->id),
                               number_value(removal->first), number_value(removal->beyond),
                               POSITION_VALUES(removal->position)),
                        error);
}

Rows removals_after(Database *index, uint64_t serial)
{
    return database_select(index, SELECT_REMOVAL "WHERE serial > ? ORDER BY serial",
                           VALUES(number_value(serial)));
}

bool rows_next_removal(Rows *rows, Removal *removal)
{
    if (!rows_next(rows))
        return false;
    *removal = (Removal){
        .serial = rows_number(rows, 0),
        .kind = (RemovalKind)rows_number(rows, 1),
        .id = rows_number(rows, 2),
        .first = rows_number(rows, 3),
        .beyond = rows_number(rows, 4),
        .position = rows_position(rows, 5),
    };
    return rows_require(rows,
                        removal->kind >= REMOVAL_OF_OBJECT && removal->kind <= REMOVAL_OF_CHUNKS);
}

static bool set_floor(Database *index, Position floor, GError **error)
{
    return database_run(index, "UPDATE state SET floor_stream = ?, floor_block = ?",
                        VALUES(POSITION_VALUES(floor)), error);
}

// `last->serial` stays 0 if all must stay.
static bool find_last_to_go(Database *index, Position kept, uint64_t most, Removal *last,
                            GError **error)
{
    uint64_t newest;
    if (!database_get_number(index, "SELECT max(serial) FROM removals", NULL, &newest, error))
        return false;
    g_auto(Rows) rows = removals_after(index, 0);
    for (Removal next; rows_next_removal(&rows, &next); *last = next) {
        if (!position_within(next.position, kept) && newest - next.serial < most)
            break;
    }
    return rows_check(&rows, error);
}

bool removals_purge(Database *index, Position kept, uint64_t most, GError **error)
{
    Removal last = {0};
    if (!find_last_to_go(index, kept, most, &last, error))
        return false;
    return last.serial == 0 || (set_floor(index, last.position, error) &&
                                database_run(index, "DELETE FROM removals WHERE serial <= ?",
                                             VALUES(number_value(last.serial)), error));
}

bool removals_restart(Database *index, Position floor, GError **error)
{
    return set_floor(index, floor, error) &&
           database_run(index, "DELETE FROM removals", NULL, error);
}

bool removals_floor(Database *index, Position *floor, GError **error)
{
    g_auto(Rows) rows = database_select(index, "SELECT floor_stream, floor_block FROM state", NULL);
    *floor = rows_next(&rows) ? rows_position(&rows, 0) : (Position){0};
    return rows_check(&rows, error);
}

static bool is_before(Database *index, uint64_t serial, Position position, bool *before,
                      GError **error)
{
    Removal next;
    g_auto(Rows) rows = removals_after(index, serial - 1);
    *before = rows_next_removal(&rows, &next) && !position_within(position, next.position);
    return rows_check(&rows, error);
}

// Serials have no gaps, and positions rise with them.
bool removals_find(Database *index, Position position, uint64_t *serial, GError **error)
{
    uint64_t newest;
    if (!database_get_number(index, "SELECT min(serial) - 1 FROM removals", NULL, serial, error) ||
        !database_get_number(index, "SELECT max(serial) FROM removals", NULL, &newest, error))
        return false;
    while (*serial < newest) {
        uint64_t middle = newest - (newest - *serial) / 2;
        bool before;
        if (!is_before(index, middle, position, &before, error))
            return false;
        if (before)
            *serial = middle;
        else
            newest = middle - 1;
    }
    return true;
}
