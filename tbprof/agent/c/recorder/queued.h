/* The stretches in which a unit stood in a queue. Whatever it was waiting in then, it was waiting for the queue.
   A zeroed Queued is an empty one. */
#pragma once

#include "common/table.h"

typedef struct {
    int64_t start, end;
    int64_t earlier; /* once they are merged: the length of all that come before it */
} Stretch;

typedef struct {
    Stretch *items;
    size_t count, capacity;
} Queued;

void queued_add(Queued *queued, int64_t start, int64_t end);
/* Sort them, and join those that overlap. Call this before `queued_between`. */
void queued_merge(Queued *queued);
int64_t queued_between(const Queued *queued, int64_t start, int64_t end);
void queued_free(Queued *queued);
