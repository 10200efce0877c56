/* The two ways to hear of calls. Each defines this, to add its own entry points to the module. */
#pragma once

#include "tracer/resumptions.h"
#include "tracer/threads.h"

int hooks_add_to(PyObject *module);
