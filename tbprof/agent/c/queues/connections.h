/* When a request reached the machine, worked out from its connection. */
#pragma once

#include <Python.h>

/* When the data that this thread has only just read from a socket arrived, or 0 if it has read none. */
int64_t take_arrival_of_read(void);
/* What this thread has read so far has been dealt with. */
void forget_read(void);
int connections_add_to(PyObject *module);
