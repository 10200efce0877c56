/* Times each thread's waits for the GIL, at no cost to a thread that does not wait, and notes who held it.
 *
 * It assumes that the interpreter waits in pthread_cond_timedwait. */
#pragma once

#include "recorder/lanes.h"

typedef struct {
    int64_t program, profiler; /* ticks spent waiting for the program's threads, and for tbprof's */
} GilWait;

/* From a waiter's tag and role, and its holder's, to ticks. */
extern Table gil_holders;
#define LABEL_KEY(tag, role) ((uintptr_t)(uint32_t)(tag) << 16 | (role))

/* Set while the profiler holds the GIL for something that the program would have done itself. Any thread may read it. */
extern _Atomic bool gil_is_held_for_program;

void gil_add_wait(uintptr_t waiter, uintptr_t holder, int64_t ticks);

/* The rest is for a source that does not hear of the GIL's handovers itself. */
bool gil_watch(void);
/* This thread runs `lane` from now on. NULL stands for the profiler's own thread. */
void gil_note_thread(Lane *lane);
void gil_forget_lane(const Lane *lane);
/* The waits of the lane's thread since they were last taken, even if it is still waiting, up to `most` ticks. `share` of
   them is added to `gil_holders`. */
GilWait gil_take_waits(const Lane *lane, int64_t most, double share);
