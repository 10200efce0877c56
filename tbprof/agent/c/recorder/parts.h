/* The breakdown of one unit's time, by stack. A zeroed Parts is an empty one. */
#pragma once

#include "recorder/tree.h"

typedef struct {
    Node *node;
    Times times;
} Part;

typedef struct {
    Part *items;
    size_t count, capacity;
} Parts;

void parts_add(Parts *parts, Node *node, const Times *times);
/* Leave one part for each node. */
void parts_merge(Parts *parts);
void parts_free(Parts *parts);
