/* An event loop can do nothing else while a coroutine runs from one await to the next. This notes the long steps,
   and what tracing adds to each task's. */
#pragma once

#include "tracer/stack.h"

typedef struct {
    Node *node; /* where most of the time went */
    unsigned long thread;
    int64_t ended, length;
} Stall;

extern Stall *stalls;
extern size_t stall_count;

void step_begin(Stack *stack);
/* A sample or a long gap. The `excused` part of it was no doing of the coroutine's. */
void step_note(Stack *stack, Node *node, int64_t weight, int64_t excused);
void step_end(Stack *stack);
/* A clock to time an await by: real time, less the cost of tracing the running task, but not the others on its loop. */
int64_t task_ticks(const Stack *stack);
