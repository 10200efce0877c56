/* Times each thread's waits for the GIL, at no cost to a thread that does not wait, and notes who held it.
 *
 * It assumes that the interpreter waits in pthread_cond_timedwait, and the layout of `Gil` in gil.c. `gil_watch` looks
 * for that layout, and does nothing if it is not there. */
#pragma once

#include "tracer/stack.h"

typedef struct {
    int64_t program, profiler; /* ticks spent waiting for the program's threads, and for tbprof's */
} GilWait;

/* From a waiter's tag and role, and its holder's, to ticks. */
extern Table gil_holders;
#define LABEL_KEY(tag, role) ((uintptr_t)(uint32_t)(tag) << 16 | (role))
#define UNKNOWN_ROLE UINT16_MAX

bool gil_watch(void);
/* This thread runs `stack` from now on. NULL stands for the profiler's own thread. */
void gil_note_thread(Stack *stack);
void gil_forget_stack(const Stack *stack);
/* The waits of the stack's thread since they were last taken, also while it still waits. They are `most` at most, of which
   `share` is put down to holders. */
GilWait gil_take_waits(const Stack *stack, int64_t most, double share);
