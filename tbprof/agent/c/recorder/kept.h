/* The breakdowns of a few units for each tag: the first, the slowest, and some drawn at random from the rest.
 * Old ones make way as time passes, so that any window of a long run has its own. */
#pragma once

#include "recorder/parts.h"

enum { KEPT_FIRST, KEPT_SLOW, KEPT_USUAL = KEPT_SLOW + 4, KEPT_PLACES = KEPT_USUAL + 4 };

typedef struct {
    long long start, duration; /* nanoseconds, as in the unit's own row */
    long long untraced;        /* its work and waits */
    Part *parts;               /* NULL once it has been written */
    size_t part_count;
} Kept;

typedef struct {
    uint64_t offered;
    long long period; /* the last in which a unit ended */
    Kept places[KEPT_PLACES];
} Shelf;

extern Table shelves; /* by tag */

/* Keeps a copy of `parts`, if the unit earns a place. */
void kept_offer(int32_t tag, Parts *parts, long long start, long long duration, long long untraced);
void kept_reset(void);
