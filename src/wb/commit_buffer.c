#include "wb/commit_buffer.h"

typedef struct Kept {
    Block *block;
    Cost cost;
} Kept;

static void add(Cost *sum, Cost cost)
{
    sum->memory_bytes += cost.memory_bytes;
    sum->disk_bytes += cost.disk_bytes;
    sum->inodes += cost.inodes;
}

void commit_buffer_clear(CommitBuffer *buffer)
{
    commit_buffer_release(buffer, UINT64_MAX);
}

void commit_buffer_charge(CommitBuffer *buffer, Cost cost)
{
    add(&buffer->total, cost);
    add(&buffer->open, cost);
}

void commit_buffer_keep(CommitBuffer *buffer, Block *block)
{
    g_queue_push_tail(&buffer->blocks, g_memdup2(&(Kept){block, buffer->open}, sizeof(Kept)));
    buffer->open = (Cost){0};
}

uint64_t commit_buffer_bytes_after(const CommitBuffer *buffer, BlockNumber block)
{
    uint64_t bytes = buffer->open.memory_bytes;
    for (const GList *link = buffer->blocks.tail; link; link = link->prev) {
        const Kept *kept = link->data;
        if (kept->block->serial <= block)
            break;
        bytes += kept->cost.memory_bytes;
    }
    return bytes;
}

void commit_buffer_release(CommitBuffer *buffer, BlockNumber through)
{
    for (Kept *kept;
         (kept = g_queue_peek_head(&buffer->blocks)) && kept->block->serial <= through;) {
        buffer->total.memory_bytes -= kept->cost.memory_bytes;
        buffer->total.disk_bytes -= kept->cost.disk_bytes;
        buffer->total.inodes -= kept->cost.inodes;
        block_unref(kept->block);
        g_free(g_queue_pop_head(&buffer->blocks));
    }
}
