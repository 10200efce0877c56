/* Times database statements on the recorder's clock. probes.c puts this around the methods of drivers written in C. */
#pragma once

#include "recorder/steps.h"

/* The program's time so far on this thread, in nanoseconds. Negative where nothing is being traced. */
long long program_time(void);
/* Add a fetch that began at `start` to the cursor's statement. `result` is a list of rows, one row, None or NULL. */
void add_fetch(PyObject *cursor, long long start, PyObject *result);

PyObject *probe(PyObject *module, PyObject *args);
PyObject *probe_iteration(PyObject *module, PyObject *type);
