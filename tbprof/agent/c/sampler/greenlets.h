/* Each greenlet has a track of its own. While another has its thread, it waits where it switched away. */
#pragma once

#include "sampler/replay.h"

/* Call in the greenlet that has just been switched to. `capsule` is what this returned when it last left, or None.
   `frame` is the innermost one of the greenlet that has left, or None if that has ended. */
PyObject *switch_track(Thread *thread, PyObject *capsule, PyObject *frame, bool to_child);
void parked_catch_up(Track *track);
