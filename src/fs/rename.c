#include "fs/change.h"

#include <stdio.h>

// One side of a rename.
typedef struct Side {
    Inode *directory;
    Inode *object; // NULL if the name is free
    const char *name;
} Side;

static int need_side(Fs *fs, Call *call, ObjectId directory, const char *name, Side *side)
{
    side->name = name;
    TRY(need_directory(fs, call, directory, &side->directory));
    return need_child(fs, call, side->directory, name, &side->object);
}

// Refuses, with `error`, to move `object` to somewhere below itself.
static int check_no_cycle(Fs *fs, Call *call, const Inode *object, Inode *destination, int error)
{
    if (!object || !S_ISDIR(object->attributes.mode))
        return 0;
    for (Inode *above = destination; above != object;) {
        if (above->attributes.id == ROOT_ID)
            return 0;
        TRY(need_inode(fs, call, above->attributes.parent, &above));
    }
    return error;
}

static int check_link_count(const Side *from, const Side *to)
{
    bool arrives = S_ISDIR(from->object->attributes.mode) && from->directory != to->directory;
    bool leaves = to->object && S_ISDIR(to->object->attributes.mode);
    return arrives && !leaves && to->directory->attributes.links >= MAX_LINKS ? EMLINK : 0;
}

static int check_rename(Fs *fs, Call *call, const Side *from, const Side *to)
{
    bool exchange = call->flags & RENAME_EXCHANGE;
    if (!from->object || (exchange && !to->object))
        return ENOENT;
    TRY(check_new_name(to->directory, to->name));
    if (to->object && (call->flags & RENAME_NOREPLACE))
        return EEXIST;
    if (from->directory != to->directory) {
        TRY(check_no_cycle(fs, call, from->object, to->directory, EINVAL));
        TRY(check_no_cycle(fs, call, to->object, from->directory, exchange ? EINVAL : ENOTEMPTY));
    }
    if (from->object == to->object)
        return 0;
    if (exchange)
        TRY(check_link_count(to, from));
    else if (to->object)
        TRY(check_removable(to->object, S_ISDIR(from->object->attributes.mode)));
    return check_link_count(from, to);
}

static Cookie cookie_of(Fs *fs, const Side *side)
{
    return cache_find_name(&fs->cache, side->directory, side->name)->cookie;
}

int work_rename(Fs *fs, Call *call)
{
    if (call->flags != 0 && call->flags != RENAME_NOREPLACE && call->flags != RENAME_EXCHANGE)
        return EINVAL;
    Side from, to;
    TRY(need_side(fs, call, call->id, call->name, &from));
    TRY(need_side(fs, call, call->other, call->other_name, &to));
    TRY(check_rename(fs, call, &from, &to));
    if (from.object == to.object)
        return 0;
    TRY(need_exclusive(fs, call, from.object->attributes.id));
    if (to.object)
        TRY(need_exclusive(fs, call, to.object->attributes.id));

    // A name that goes on existing keeps its cookie, so that a listing meets it exactly once.
    MoveRecord move = {
        .name = from.name,
        .new_directory = call->other,
        .new_name = to.name,
        .cookie = to.object ? cookie_of(fs, &to) : take_id(fs),
        .exchange = call->flags == RENAME_EXCHANGE,
    };
    Change change;
    change_begin(&change, fs, call);
    change_add(&change, (Record){.type = RECORD_MOVE, .id = call->id, .move = move});
    if (to.object && !move.exchange)
        change_drop_link(&change, to.object);
    change_name(&change, from.directory, from.name, move.exchange ? to.object : NULL,
                cookie_of(fs, &from));
    change_name(&change, to.directory, to.name, from.object, move.cookie);
    change_submit(&change);
    return 0;
}
