/* An event loop can do nothing else during a step: a coroutine running from one await to the next, a plain callback, or
   a greenlet's turn. This notes the long steps, and what tracing adds to each task's. */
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
/* The task whose context is current was ready this many ticks before its loop got round to it. */
void task_was_late(int64_t ticks);
/* A clock to time an await by: real time, less the cost of tracing the running task and its waits for the loop. */
int64_t task_ticks(const Lane *lane);
