/* Times garbage collections: for the timeline in every mode, and for stacks and accounts while the recorder runs.
 *
 * The callback is in C because a Python one would run the handler of any signal that came during the collection, whose
 * KeyboardInterrupt or SystemExit the collector would then print and drop. */
#pragma once

#include "compat.h"

/* For gc.callbacks. */
PyObject *note_collection(PyObject *module, PyObject *args);
/* Rows of generation, thread, start, duration and objects freed, for the long ones since the last call. */
PyObject *take_collections(PyObject *module, PyObject *nothing);
