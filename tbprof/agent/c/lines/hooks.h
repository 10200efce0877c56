/* Brings the interpreter's events to the line timer: from sys.monitoring, or else from each thread's trace hook. */
#pragma once

#include "compat.h"

int line_hooks_add_to(PyObject *module);
