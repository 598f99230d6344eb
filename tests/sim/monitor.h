// What is really where. The links and disks tell the monitor what they see, and it holds the
// claims of mounts and bricks against that.
#pragma once

#include "host_id.h"
#include "replica/status.h"
#include "wire/message.h"

typedef struct Monitor Monitor;

Monitor *monitor_new(unsigned bricks);
void monitor_free(Monitor *monitor);

// The hosts that the volume has now, by what its bricks have agreed.
BrickSet monitor_members(const Monitor *monitor);
// Those of the newest stream count too: the new members may not have its end yet.
unsigned monitor_fewest_members(const Monitor *monitor);

// Facts. Bricks are named by their hosts.
void monitor_sent(Monitor *monitor, PeerId mount, Block *block);
void monitor_held(Monitor *monitor, BrickNumber brick, Position position);
void monitor_synced(Monitor *monitor, BrickNumber brick, Position position);
void monitor_ledger_synced(Monitor *monitor, BrickNumber brick, const Ledger *ledger);
void monitor_adopted(Monitor *monitor, BrickNumber brick, Position position);
// Its disk has lost promises.
void monitor_forgot(Monitor *monitor, BrickNumber brick);
// The brick has lost its memory, or cannot be asked. It counts against W for all that is not
// committed yet.
void monitor_lost(Monitor *monitor, BrickNumber brick);

// Claims. Each fails the run if it is not true.
void monitor_check_status(Monitor *monitor, PeerId mount, const ReplicaConfig *config,
                          const ReplicaStatus *status);
void monitor_check_no_retreat(const ReplicaStatus *before, const ReplicaStatus *status);
void monitor_check_reply(Monitor *monitor, BrickNumber brick, const Message *message);
void monitor_check_apply(Monitor *monitor, BrickNumber brick, Position position);

// NULL if it has not been sent.
const Block *monitor_block(Monitor *monitor, Position position);
PeerId monitor_author(Monitor *monitor, Position position);

// A mount sets out to seal every stream up to this one. Confirmations promise no more from now on.
void monitor_seal_begins(Monitor *monitor, StreamId last);
// Where a stream has ended, once a later one is open. Checks that this keeps every promise.
BlockNumber monitor_end(Monitor *monitor, StreamId id);
