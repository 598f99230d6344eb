// Sound values, for the product's encoders to make seeds of.
#pragma once

#include "wire/address_book.h"
#include "wire/block.h"
#include "wire/ledger.h"

Uuid sample_uuid(unsigned number);
// Member k has sample_uuid(k).
Identity sample_identity(BrickNumber number, unsigned members);
AddressBook sample_book(void);
Tenants sample_tenants(void);
Ledger sample_ledger(void);
Attributes sample_attributes(ObjectId id, uint32_t mode);

Block *block_of(Position position, const Record *records, size_t count);
// With a record of each type.
Block *sample_block(Position position);
