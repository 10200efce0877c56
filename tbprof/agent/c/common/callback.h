/* A bare vectorcall. A builtin function would check its arguments and the recursion limit on every event. */
#pragma once

#include "compat.h"

#define CALLBACK(name) \
    static PyObject *name(PyObject *Py_UNUSED(self), PyObject *const *args __attribute__((unused)), \
                          size_t Py_UNUSED(count), PyObject *Py_UNUSED(names))

PyObject *callback_new(vectorcallfunc call);
