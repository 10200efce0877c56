/* Reads the stack of another thread, greenlet or task, as names and numbers alone. */
#pragma once

#include <Python.h>

PyObject *stack_of(PyObject *module, PyObject *runner);
