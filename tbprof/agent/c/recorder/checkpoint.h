/* Hands the figures to Python. Functions and nodes are numbered as they are first written, so that a forked child
   writes only those that it uses. */
#pragma once

#include <Python.h>

/* What has been measured since the last checkpoint, as lists of rows by name. The argument lists the frames of
   coroutines whose waits are to end now. */
PyObject *take_checkpoint(PyObject *module, PyObject *suspended);
void checkpoints_reset(void);
