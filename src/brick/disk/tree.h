// The plain tree: the volume as ordinary files. It follows the index, and never fails the brick.
#pragma once

#include "brick/disk/index.h"
#include "brick/disk/objects.h"

typedef struct Tree Tree;

// All are borrowed for the tree's life. NULL with the cause in errno. A new tree only notes what
// changes, until the first tree_mend.
Tree *tree_open(const char *brick_path, Descriptor root, Descriptor private_directory,
                Database *index, Objects *objects);
void tree_close(Tree *tree);

Look tree_look_of(const Tree *tree, const Attributes *attributes);

// Each of these follows a change that the index has had.
void tree_make_special(Tree *tree, ObjectId id, uint32_t type);
void tree_make_symlink(Tree *tree, ObjectId id, Bytes target);
void tree_link(Tree *tree, const Link *link);
void tree_unlink(Tree *tree, const Link *link);
// `from` and `to` are the entries as they were before.
void tree_move(Tree *tree, const Link *from, const Link *to, bool exchange);
void tree_change_look(Tree *tree, const Attributes *attributes, Look *shown);

// For a regular file that has gone from the objects: makes the tree's file the object again, or
// else the seed's. False if neither has one. What is in it is not to be trusted.
bool tree_give_back(Tree *tree, ObjectId id);
// After an object has been given a new file.
void tree_relink(Tree *tree, ObjectId id);

// Closes the directories that are open, which someone may have removed.
void tree_forget(Tree *tree);
// Whether the name is there, and leads to the object's file if that has one.
bool tree_shows(Tree *tree, const Link *link);

// Notes what may be wrong, for tree_mend. With no name, only the directory's own look may be.
void tree_doubt(Tree *tree, ObjectId directory, const char *name);
void tree_doubt_all(Tree *tree);
// Makes up for what was only noted, or failed. The index must have every change.
void tree_mend(Tree *tree);
