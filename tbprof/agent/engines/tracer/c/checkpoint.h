#pragma once

#include <Python.h>

/* Take what has been measured since the last checkpoint, as (new nodes, costs, running nodes, calls past the cap).
   `suspended` lists the frames of coroutines whose waits are to end now. */
PyObject *take_checkpoint(PyObject *suspended);
