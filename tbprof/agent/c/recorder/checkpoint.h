/* Hands the figures to Python. Functions and nodes are numbered as they are first written, so that a forked child
   writes only those that it uses. */
#pragma once

#include "recorder/functions.h"

/* What has been measured since the last checkpoint, as lists of rows by name. The argument lists the frames of
   coroutines whose waits are to end now. */
PyObject *take_checkpoint(PyObject *module, PyObject *suspended);
void checkpoints_reset(void);

/* For a source's `add_to_checkpoint`. After a failure they do nothing, and the checkpoint raises the exception. */
PyObject *checkpoint_list(const char *name);
void checkpoint_append(PyObject *list, const char *format, ...);
int checkpoint_function(Function *function);
PyObject *role_name(uint16_t role);
