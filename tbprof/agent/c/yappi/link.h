/* Cuts a private copy of yappi's C module off from the interpreter's hooks and from the system's clock.
 *
 * It assumes that yappi reads wall time with gettimeofday, finds its thread with PyThreadState_Get and sets its hook
 * through the interpreter's functions. `connect_yappi` checks each of these. */
#pragma once

#include "compat.h"

/* What yappi takes for microseconds. */
extern int64_t yappi_clock;

void tell_yappi(int event, PyMethodDef *builtin);

int yappi_add_to(PyObject *module);
