/* What the thread with the GIL was running at the very moment of a tick.
 *
 * A thread can be asked for its stack only at a safe point: on entry to a function, at a backward jump or after a call.
 * `return x in long_list` has none, so its time would go to whatever runs next. So the timer copies the top few frames
 * while the thread runs on. At the safe point, those that have returned meanwhile are put back on the stack. */
#pragma once

#include "sampler/sightings.h"

/* For the timer, which holds the GIL's mutex. The glimpse stands for `ticks` of the holder's time. */
void glimpse_holder(int64_t ticks);
/* Whether any glimpse waits for its sample. */
bool glimpses_are_waiting(void);
/* Logs a sample for each. For the thread that they are of, which holds the GIL's mutex. */
void glimpses_serve(Thread *thread);
void glimpses_forget(void);
