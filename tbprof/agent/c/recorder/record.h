/* How a source reports: this thread, under this label, spent this long on this stack, for this cause.
 *
 * Time reported here reaches the tree, the unit's account and kept breakdown, and the event loop's stalls. A source also
 * has awaits.h for suspended coroutines, steps.h for the loop's turns, and gil.h for measured waits for the GIL. */
#pragma once

#include "recorder/labels.h"

typedef enum {
    CAUSE_WORK,
    CAUSE_WAIT,            /* for the world: a socket, a file, a sleep */
    CAUSE_WAIT_FOR_OTHERS, /* for another thread of the program's, whose own time says more */
    CAUSE_GIL,
    CAUSE_NO_CORE,
    CAUSE_PROFILER, /* goes to no stack, and counts as the unit's cost */
    CAUSES
} Cause;

/* The lane's time from its `timed_until` to `end` had one cause. `node` is the stack, from `tree_find`. */
void record_time(Lane *lane, Label label, Node *node, Cause cause, int64_t end);

/* The same for a stretch with several causes, in the account that the lane last switched to. If it has no node, samples
   say where its time went. */
void record_span(Lane *lane, const Span *span);

/* Work that is too brief to be worth a span: this only moves the lane's clock, from which its account reads the sum. */
static inline void record_brief_work(Lane *lane, int64_t ticks)
{
    lane->clock += ticks;
}

/* Says where `ticks` of such brief work went, for the unit's breakdown and the loop's stalls. The source adds to the
   node's own `times` itself, as it may know them exactly. */
void record_brief_sample(Lane *lane, Node *node, int64_t ticks);

/* The same for a sample that may have waited. */
void record_sample(Lane *lane, Node *node, const Times *times);

/* Call before freeing a lane. */
void record_lane_end(Lane *lane);
