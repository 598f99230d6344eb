#include "wire/address_book.h"

const AddressEntry *address_book_find(const AddressBook *book, const Uuid *id)
{
    for (unsigned i = 0; i < BRICK_SLOTS && *id->text; i++)
        if (uuid_equal(&book->entries[i].id, id))
            return &book->entries[i];
    return NULL;
}

void codec_address_book(Codec *codec, AddressBook *book)
{
    for (AddressEntry *entry = book->entries; entry < book->entries + BRICK_SLOTS; entry++) {
        codec_uuid(codec, &entry->id, true);
        if (!*entry->id.text)
            continue;
        codec_text(codec, entry->source, sizeof entry->source);
        codec_text(codec, entry->advertised, sizeof entry->advertised);
        codec_bool(codec, &entry->was_added);
    }
}

static void book_fields(Codec *codec, void *value)
{
    codec_address_book(codec, value);
}

GBytes *address_book_encode(const AddressBook *book)
{
    AddressBook copy = *book;
    return codec_encode(book_fields, &copy);
}

bool address_book_decode(GBytes *payload, AddressBook *book)
{
    return codec_decode(payload, book_fields, book, sizeof *book);
}
