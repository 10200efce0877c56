/* Measures the time that a thread spends without the GIL, or without a core. None of this needs a thread state.
 *
 * A thread's stack cannot change while it has no GIL. So a wait needs no samples, and an idle thread costs nothing. */
#pragma once

#include "sampler/sightings.h"

/* For a thread that is dropping the GIL. Hold the GIL's mutex. */
void begin_absence(Thread *thread, int64_t now);
/* Logs the time since `away_since`. For the thread itself as it takes the GIL, or for the holder. Hold the GIL's mutex. */
void note_absence(Thread *thread, int64_t now);
/* For the thread that has the GIL: logs the time that it has lost since its cpu clock was read, and returns it. */
Times note_time_off_cpu(Thread *thread, int64_t now);
/* Adds the thread's wait for the GIL since `waiting_since` to the present holder's share. Hold the GIL's mutex. */
void note_gil_wait(Thread *thread, int64_t now);
