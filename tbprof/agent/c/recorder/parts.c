#include "recorder/parts.h"

static int by_node(const void *first, const void *second)
{
    const Node *a = ((const Part *)first)->node, *b = ((const Part *)second)->node;
    return (a > b) - (a < b);
}

void parts_merge(Parts *parts)
{
    Part *items = parts->items;
    size_t merged = 0;
    if (parts->count > 1)
        qsort(items, parts->count, sizeof(Part), by_node);
    for (size_t index = 0; index < parts->count; index++) {
        if (merged && items[merged - 1].node == items[index].node)
            add_times(&items[merged - 1].times, &items[index].times);
        else
            items[merged++] = items[index];
    }
    parts->count = merged;
}

void parts_add(Parts *parts, Node *node, const Times *times)
{
    if (parts->count == parts->capacity) {
        parts_merge(parts);
        Part *items = parts->items;
        if (2 * parts->count >= parts->capacity)
            items = enlarge(items, &parts->capacity, sizeof(Part));
        if (!items)
            return;
        parts->items = items;
    }
    parts->items[parts->count++] = (Part){node, *times};
}

void parts_free(Parts *parts)
{
    PyMem_RawFree(parts->items);
    *parts = (Parts){0};
}
