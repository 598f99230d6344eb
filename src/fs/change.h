// One call's change. Each function here updates the cache and notes the record that says so;
// change_submit then puts the records in the stream and pins what they touched.
#pragma once

#include "fs/state.h"

#define MAX_CHANGE_RECORDS 8
#define MAX_CHANGED_INODES 4

typedef struct Change {
    Fs *fs;
    Call *call; // NULL for the mount's own housekeeping
    Record records[MAX_CHANGE_RECORDS];
    size_t record_count;
    Inode *inodes[MAX_CHANGED_INODES]; // whose attributes have changed
    size_t inode_count;
    Inode *born;
    Name *names[2];
    size_t name_count;
    Inode *file; // whose bytes change
    Range hole;  // what of `file` now reads as zeros
    uint64_t disk_bytes;
} Change;

void change_begin(Change *change, Fs *fs, Call *call);
void change_add(Change *change, Record record);
// Sets ctime; the second sets mtime too.
void change_touch(Change *change, Inode *inode);
void change_modify(Change *change, Inode *inode);
// Makes an object with these attributes, and the present time.
Inode *change_make(Change *change, Attributes attributes);
// Updates the cache and the directory's attributes; the record is the caller's to add.
void change_name(Change *change, Inode *directory, const char *text, Inode *child, Cookie cookie);
// A name of `inode` has gone.
void change_drop_link(Change *change, Inode *inode);
void change_submit(Change *change);

// data.c; after need_pages
void change_size(Change *change, Inode *file, uint64_t size);

// xattrs.c; after need_xattrs
void change_mode(Change *change, Inode *inode, uint32_t permissions);
// A write, truncation or new owner takes away a program's privileges.
void change_drop_privileges(Change *change, Inode *inode);
// Gives a new object the ACLs that its parent hands down, or else applies the umask.
void change_inherit_acl(Change *change, Inode *parent, Inode *child);
