/* Counts each moment of a unit of work once, however many threads and tasks were at it.
 *
 * Work comes first. What it leaves of a moment goes to the waits of the highest rank that are open. Of those, the one
 * on the critical path gets it all, as a wait beside a longer one holds nobody up. With none on it, they get equal shares.
 * Among those that only wait for others, it goes to the latest, which is at the far end of the chain. */
#pragma once

#include "recorder/tree.h"

typedef enum { AWAITS_OTHERS, BLOCKED_ON_OTHERS, AWAITS, BLOCKED } Rank;

/* A stretch of one thread or task, in ticks. */
typedef struct {
    int64_t start, end;
    int64_t began;           /* before `start`, for a wait that is handed in piece by piece */
    int64_t busy;            /* the part on the cpu */
    int64_t work, wait;      /* the program's time, without the cost of tracing */
    int64_t gil, core;       /* parts of `wait` */
    Node *node;              /* NULL for many short gaps together, and for the profiler's own */
    Rank rank;
    bool awaits;
    bool unfinished;         /* it goes on after the account is settled, so nothing is known to have waited for it */
    bool critical;
    double work_share, wait_share; /* the answer: how much of each counts */
} Span;

/* Returns the time from `start` to `end` for which, at length, nothing at all was going on. */
int64_t share_out(Span *spans, size_t count, int64_t start, int64_t end);
