// SQLite does not notice a changed byte. This layer under it ends each page of a database with a
// checksum, which covers keys and pointers as well as rows, and fails the read of a page that has
// changed with SQLITE_CORRUPT.
#pragma once

// A database must be made with pages of this size, and with this much of each reserved.
#define CHECKED_PAGE_BYTES 4096
#define CHECKED_PAGE_RESERVE 8

// The name to open a database with.
const char *checked_vfs(void);
