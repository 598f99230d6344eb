#include "server/guests.h"

Guest *guests_find(Guests *guests, uint64_t token)
{
    for (Guest *guest = guests->places; guest < guests->places + MAX_GUESTS; guest++)
        if (guest->token != 0 && guest->token == token)
            return guest;
    return NULL;
}

Guest *guests_find_peer(Guests *guests, PeerId peer)
{
    for (Guest *guest = guests->places; guest < guests->places + MAX_GUESTS; guest++)
        if (guest->token != 0 && guest->peer == peer)
            return guest;
    return NULL;
}

static Guest *find_room(Guests *guests)
{
    Guest *longest_gone = NULL;
    for (Guest *guest = guests->places; guest < guests->places + MAX_GUESTS; guest++) {
        if (guest->token == 0)
            return guest;
        if (!guest->caller && (!longest_gone || guest->left_at < longest_gone->left_at))
            longest_gone = guest;
    }
    return longest_gone;
}

Guest *guests_add(Guests *guests, uint64_t token)
{
    Guest *guest = find_room(guests);
    if (guest)
        *guest = (Guest){.token = token, .peer = FIRST_MOUNT_PEER + guests->numbers_given++};
    return guest;
}

void guests_clear(Guests *guests)
{
    for (Guest *guest = guests->places; guest < guests->places + MAX_GUESTS; guest++)
        guest_leave(guest, 0);
}

void guest_arrive(Guest *guest, void *caller, const AddressBook *book)
{
    guest->caller = caller;
    g_free(guest->book);
    guest->book = g_memdup2(book, sizeof *book);
}

void guest_leave(Guest *guest, Nanos now)
{
    guest->caller = NULL;
    guest->left_at = now;
    g_clear_pointer(&guest->book, g_free);
}

void guests_list_books(const Guests *guests, GPtrArray *books)
{
    for (const Guest *guest = guests->places; guest < guests->places + MAX_GUESTS; guest++)
        if (guest->book)
            g_ptr_array_add(books, guest->book);
}
