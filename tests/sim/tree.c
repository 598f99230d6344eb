#include "tree.h"

#include <string.h>

static int compare_texts(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
    return strcmp(a, b);
}

static int compare_numbers(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

GTree *text_tree_new(GDestroyNotify free_value)
{
    return g_tree_new_full(compare_texts, NULL, g_free, free_value);
}

GTree *number_tree_new(GDestroyNotify free_value)
{
    return g_tree_new_full(compare_numbers, NULL, g_free, free_value);
}

void number_tree_put(GTree *tree, uint64_t number, void *value)
{
    g_tree_insert(tree, g_memdup2(&number, sizeof number), value);
}

void number_tree_remove(GTree *tree, uint64_t number)
{
    g_tree_remove(tree, &number);
}

void *number_tree_find(GTree *tree, uint64_t number)
{
    return g_tree_lookup(tree, &number);
}

GTreeNode *number_tree_from(GTree *tree, uint64_t number)
{
    return g_tree_lower_bound(tree, &number);
}

uint64_t item_number(GTreeNode *item)
{
    return *(const uint64_t *)g_tree_node_key(item);
}
