/* Cuts a private copy of yappi's C module off from the interpreter's hooks and from the system's clock.
 *
 * It assumes that yappi reads wall time with gettimeofday, finds its thread with PyThreadState_Get and sets its hook
 * through the interpreter's functions. `connect_yappi` checks each of these. */
#pragma once

#include "compat.h"

/* What yappi takes for microseconds. */
extern int64_t yappi_clock;

void tell_yappi(int event, PyMethodDef *builtin);
/* Append yappi's rows to the list, unless an exception is set. */
void read_yappi(PyObject *list);
/* Have yappi forget its rows, and go on. */
void clear_yappi(void);

int yappi_add_to(PyObject *module);
