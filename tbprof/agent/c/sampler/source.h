/* The sampler: a source that measures each wait, and looks at the thread with the GIL many times a second. */
#pragma once

#include "compat.h"

int sampler_add_to(PyObject *module);
