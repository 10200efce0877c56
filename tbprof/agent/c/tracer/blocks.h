/* What tbprof.profile() needs of the tracer. */
#pragma once

#include "compat.h"

int blocks_add_to(PyObject *module);
