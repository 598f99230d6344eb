// A steady writer for the scenario tests, and what they ask about one brick.
#pragma once

#include "scene.h"

// Writes a block and waits until it is confirmed. Returns how long that took.
Nanos write_confirmed(ObjectId file, size_t size);
// Writes a small block every few milliseconds. Returns the longest wait for a confirmation.
Nanos write_for(ObjectId file, Nanos time);

MemberStatus member_status(BrickNumber brick);
// Of those in `sent`. EVERY_MOUNT stands for any mount.
unsigned count_sent(MessageType type, PeerId from, PeerId to);
