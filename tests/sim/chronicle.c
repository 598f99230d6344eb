#include "chronicle.h"

#include "describe.h"
#include "world.h"

Chronicle *chronicle_new(Volume *base, Cookie first_serial)
{
    Chronicle *chronicle = g_rc_box_new(Chronicle);
    *chronicle = (Chronicle){
        .base = base,
        .volume = volume_copy(base),
        .first_serial = first_serial,
        .changes = g_ptr_array_new_with_free_func(g_free),
        .latest = number_tree_new(NULL),
    };
    return chronicle;
}

Chronicle *chronicle_ref(Chronicle *chronicle)
{
    return g_rc_box_acquire(chronicle);
}

static void chronicle_clear(void *pointer)
{
    Chronicle *chronicle = pointer;
    volume_free(chronicle->base);
    volume_free(chronicle->volume);
    g_ptr_array_unref(chronicle->changes);
    g_tree_unref(chronicle->latest);
}

void chronicle_unref(Chronicle *chronicle)
{
    g_rc_box_release_full(chronicle, chronicle_clear);
}

Cookie chronicle_next_serial(const Chronicle *chronicle)
{
    return chronicle->first_serial + chronicle->changes->len;
}

void chronicle_note_seen(Chronicle *chronicle, ObjectId id, PeerId mount)
{
    Change *change = number_tree_find(chronicle->latest, id);
    if (change && change->author != mount)
        change->is_seen = true;
}

Change *chronicle_add(Chronicle *chronicle, PeerId author, const Call *call, Timestamp time,
                      ObjectId made)
{
    Change *change = g_new(Change, 1);
    *change = (Change){
        .call = call,
        .stamp = {time, made, chronicle_next_serial(chronicle)},
        .author = author,
        .block = NOT_SENT,
    };
    g_ptr_array_add(chronicle->changes, change);
    change->touched = model_change(chronicle->volume, call, change->stamp);
    for (unsigned i = 0; i < change->touched.count; i++) {
        chronicle_note_seen(chronicle, change->touched.ids[i], author);
        number_tree_put(chronicle->latest, change->touched.ids[i], change);
    }
    return change;
}

Volume *chronicle_replay(const Chronicle *chronicle)
{
    Volume *volume = volume_copy(chronicle->base);
    for (unsigned i = 0; i < chronicle->changes->len; i++) {
        const Change *change = chronicle->changes->pdata[i];
        REQUIRE(!change->is_lost || !change->is_seen,
                "mount %u loses %s, which another mount has seen", change->author,
                describe_call(change->call));
        if (!change->is_lost)
            model_change(volume, change->call, change->stamp);
    }
    return volume;
}

void chronicle_undo_lost(Chronicle *chronicle)
{
    g_autoptr(Volume) replayed = chronicle_replay(chronicle);
    Volume before = *chronicle->volume;
    *chronicle->volume = *replayed;
    *replayed = before;
    FOR_EACH_ITEM (item, before.nodes) {
        const Change *change = number_tree_find(chronicle->latest, item_number(item));
        if (change && change->is_lost)
            number_tree_remove(chronicle->latest, item_number(item));
    }
}
