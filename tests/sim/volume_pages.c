// A file's bytes. Pages never change in place, so copies of a volume share them.
#include "volume.h"

#include <string.h>

static const uint8_t zeros[PAGE_BYTES];

static GBytes *find_page(const Node *file, uint64_t number)
{
    return number_tree_find(file->pages, number);
}

static const uint8_t *page_bytes(const Node *file, uint64_t number)
{
    GBytes *page = find_page(file, number);
    return page ? bytes_of(page).data : zeros;
}

// How much of `size` bytes at `offset` lies in the first page.
static size_t first_piece(uint64_t offset, uint64_t size)
{
    return MIN(size, PAGE_BYTES - offset % PAGE_BYTES);
}

void node_write(Node *file, uint64_t offset, Bytes data)
{
    for (size_t done = 0; done < data.size;) {
        uint64_t at = offset + done;
        size_t size = first_piece(at, data.size - done);
        uint8_t *page = g_memdup2(page_bytes(file, at / PAGE_BYTES), PAGE_BYTES);
        memcpy(page + at % PAGE_BYTES, data.data + done, size);
        number_tree_put(file->pages, at / PAGE_BYTES, g_bytes_new_take(page, PAGE_BYTES));
        done += size;
    }
}

void node_allocate(Node *file, Range range)
{
    uint64_t end = range.offset + range.length;
    for (uint64_t at = range.offset; at < end; at += first_piece(at, end - at)) {
        if (!find_page(file, at / PAGE_BYTES))
            number_tree_put(file->pages, at / PAGE_BYTES, g_bytes_new_static(zeros, PAGE_BYTES));
    }
}

void node_punch(Node *file, Range range)
{
    uint64_t end = range.offset + range.length;
    GTreeNode *item = number_tree_from(file->pages, range.offset / PAGE_BYTES);
    while (item && item_number(item) * PAGE_BYTES < end) {
        uint64_t number = item_number(item);
        uint64_t at = MAX(range.offset, number * PAGE_BYTES);
        size_t size = first_piece(at, end - at);
        if (size == PAGE_BYTES)
            number_tree_remove(file->pages, number);
        else
            node_write(file, at, (Bytes){zeros, size});
        item = number_tree_from(file->pages, number + 1);
    }
}

void node_truncate(Node *file, uint64_t size)
{
    node_punch(file, (Range){size, MAX_FILE_BYTES - size});
}

GBytes *node_read(const Node *file, Range range)
{
    uint64_t file_size = file->attributes.size;
    size_t total = range.offset < file_size ? MIN(range.length, file_size - range.offset) : 0;
    uint8_t *bytes = g_malloc(total);
    for (size_t done = 0; done < total;) {
        uint64_t at = range.offset + done;
        size_t size = first_piece(at, total - done);
        memcpy(bytes + done, page_bytes(file, at / PAGE_BYTES) + at % PAGE_BYTES, size);
        done += size;
    }
    return g_bytes_new_take(bytes, total);
}

bool node_next_run(const Node *file, uint64_t offset, Range *run)
{
    GTreeNode *item = number_tree_from(file->pages, offset / PAGE_BYTES);
    if (!item)
        return false;
    uint64_t first = item_number(item);
    uint64_t count = 0;
    for (; item && item_number(item) == first + count; item = g_tree_node_next(item))
        count++;
    *run = (Range){first * PAGE_BYTES, count * PAGE_BYTES};
    return true;
}

uint64_t node_allocated_bytes(const Node *file)
{
    return (uint64_t)g_tree_nnodes(file->pages) * PAGE_BYTES;
}

bool node_is_sparse(const Node *file)
{
    Range run = {0};
    node_next_run(file, 0, &run);
    return run.offset != 0 || run.length != node_allocated_bytes(file) ||
           run.length != round_up(file->attributes.size, PAGE_BYTES);
}
