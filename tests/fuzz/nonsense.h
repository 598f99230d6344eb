// What a peer may give a store, well formed but with no regard for sense. It is made of choices,
// and is mostly about the objects of one small volume, so that it gets past the first checks.
#pragma once

#include "wire/message.h"

void nonsense_begin(Bytes input);

// Makes that volume: directories, files, and symbolic links that point out of the brick.
Block *first_block(Position position);
// Changes only a time, or appends early data.
Block *harmless_block(Position position);
Block *senseless_block(Position position);

Position choose_position_near(Position sensible);
Query senseless_query(void);
ChangeCursor senseless_cursor(void);
GBytes *senseless_changes(void);
GBytes *senseless_wants(void);
GBytes *senseless_supplies(void);
