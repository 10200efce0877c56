/* The tracer as a source for the recorder, and its entry points for Python. */
#pragma once

#include "compat.h"

int tracer_add_to(PyObject *module);
