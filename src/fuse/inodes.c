// The objects that the kernel holds, from the first reply that names one until it is forgotten.
#include "fuse/state.h"

void inodes_start(Session *session)
{
    session->inodes = g_hash_table_new_full(hash_id, g_int64_equal, g_free, NULL);
    inodes_give(session, ROOT_ID);
}

KernelInode *inodes_find(const Session *session, ObjectId id)
{
    return g_hash_table_lookup(session->inodes, &id);
}

void inodes_give(Session *session, ObjectId id)
{
    KernelInode *inode = inodes_find(session, id);
    if (!inode) {
        inode = g_new(KernelInode, 1);
        *inode = (KernelInode){.id = id};
        g_hash_table_add(session->inodes, inode);
    }
    inode->references++;
}

void inodes_forget(Session *session, ObjectId id, uint64_t references)
{
    KernelInode *inode = inodes_find(session, id);
    if (inode && id != ROOT_ID) {
        inode->references -= MIN(references, inode->references);
        if (inode->references == 0)
            g_hash_table_remove(session->inodes, &id);
    }
    fs_forget(session->fs, id, references);
}

void inodes_note_pages(const Request *request)
{
    KernelInode *file =
        request->pages.length > 0 ? inodes_find(request->session, request->call.id) : NULL;
    if (file)
        file->has_pages = true;
}
