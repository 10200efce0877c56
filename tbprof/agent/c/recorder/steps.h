/* An event loop can do nothing else while a coroutine runs from one await to the next. This notes the long steps,
   and what tracing adds to each task's. */
#pragma once

#include "recorder/lanes.h"

typedef struct {
    Node *node; /* where most of the time went */
    unsigned long thread;
    int64_t ended, length;
} Stall;

extern Stall *stalls;
extern size_t stall_count;

void step_begin(Lane *lane);
/* A sample or a span of `weight` ticks. The `excused` part of it was not the coroutine's fault. */
void step_note(Lane *lane, Node *node, int64_t weight, int64_t excused);
void step_end(Lane *lane);
/* A clock to time an await by: real time, less the cost of tracing the running task, but not the others on its loop. */
int64_t task_ticks(const Lane *lane);
