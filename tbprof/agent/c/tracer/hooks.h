/* The two ways to hear of calls. Each defines this, to add its own entry points to the module. */
#pragma once

#include "tracer/awaits.h"

int hooks_add_to(PyObject *module);
