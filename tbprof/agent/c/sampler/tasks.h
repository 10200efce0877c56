/* Times the waits of asyncio's tasks. After each step, a task's chain of awaits is read once, and gives the stack that it
 * waits on until its next step. A suspended task costs nothing. */
#pragma once

#include "sampler/replay.h"

bool tasks_start(void);
/* `callback` is what an event loop is about to call, or has called. The track has caught up. */
void task_resumes(Track *track, PyObject *callback);
void task_suspends(Track *track, PyObject *callback);
/* Records the waits so far: those in units of work, and up to `most` of the others, each in its turn. */
void tasks_catch_up(size_t most);
