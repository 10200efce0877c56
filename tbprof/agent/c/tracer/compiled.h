/* Callables of extension modules that are no builtin functions: Cython's, numba's, ufuncs, ctypes' and compiled
   classes. Only sys.monitoring reports their calls. */
#pragma once

#include "recorder/functions.h"

bool is_compiled(PyObject *callable);
/* A proxy's name comes from what it stands for, so this can run Python code. */
Function *function_of_callable(PyObject *callable);
