// Ordered maps. The simulator walks no hash table, whose order could differ between runs.
#pragma once

#include <glib.h>
#include <stdint.h>

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared
#define FOR_EACH_ITEM(item, tree)                                                                  \
    for (GTreeNode *item = g_tree_node_first(tree); item; item = g_tree_node_next(item))
#define FOR_EACH_POINTER(Type, item, array)                                                        \
    for (Type **at_##item = (Type **)(array)->pdata, *item;                                        \
         at_##item && at_##item < (Type **)(array)->pdata + (array)->len && (item = *at_##item);   \
         at_##item++)
// NOLINTEND(bugprone-macro-parentheses)

// It owns its keys.
GTree *text_tree_new(GDestroyNotify free_value);

GTree *number_tree_new(GDestroyNotify free_value);
void number_tree_put(GTree *tree, uint64_t number, void *value);
void number_tree_remove(GTree *tree, uint64_t number);
void *number_tree_find(GTree *tree, uint64_t number);
// The first item at or above `number`, or NULL.
GTreeNode *number_tree_from(GTree *tree, uint64_t number);
uint64_t item_number(GTreeNode *item);
