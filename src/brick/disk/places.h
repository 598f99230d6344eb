// Where the volume's directories and names are in the plain tree, and what went wrong there.
#pragma once

#include "brick/disk/descriptor_cache.h"
#include "brick/disk/index.h"
#include "brick/disk/objects.h"

#include <sys/stat.h>

typedef struct Places {
    // These five are borrowed.
    const char *brick_path;
    Descriptor root;
    Descriptor private_directory;
    Database *index;
    Objects *objects;

    bool privileged;
    Descriptor displaced; // -1 if the volume's lost+found is shown in the root
    DescriptorCache directories;
    Link blocked; // the last directory that could not be opened; `child` is 0 for none

    Nanos quiet_until;
    unsigned unreported;
} Places;

static inline bool type_is_shown(uint32_t type)
{
    return type != 0 && type != S_IFCHR && type != S_IFBLK;
}

// A function that fails leaves the cause in errno. The descriptors are borrowed, and outlive the
// next call.
Descriptor places_directory(Places *places, ObjectId directory);
// The directory that has, or would have, the link's name in it.
Descriptor places_holder(Places *places, const Link *link);
// Makes the name, which must be free; a directory is made empty.
bool places_make(Places *places, const Link *link);
// A directory that has been removed has no look, and that is no failure.
bool places_change_look(Places *places, const Attributes *attributes, Look *shown);

// The tree must agree with the index. A lost+found that only the tree has is then the filesystem's,
// come since the brick was made, and from now on the volume's own is shown elsewhere.
void places_avoid_lost_found(Places *places);

// Logs errno's failure to show an object, or with a name, that entry of it. The rate is limited.
void places_report(Places *places, ObjectId id, const char *name);
