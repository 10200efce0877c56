/* A source that Python tells what each thread is doing, on a clock that moves only when told to.
 *
 * Tests drive the recorder through it. It is also the smallest example of a source. */
#pragma once

#include "compat.h"

int scripted_add_to(PyObject *module);
