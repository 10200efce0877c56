/* Stands in front of yappi's profile hook, so that no Python code runs while yappi is half way through an event.
 *
 * yappi keeps the current context in a global. If another thread gets in, the call lands on that thread's stack. Left
 * alone, yappi runs Python as it names a function that it has not seen before: it reads `self.__class__`, which can be
 * a property, and it allocates and calls repr(), which run finalizers and signal handlers. */
#pragma once

#include <Python.h>

/* The name of the builtins that yappi is given to keep. Each has the real one's full name as its `__module__`. */
#define STAND_IN "tbprof stand-in"

PyObject *start_guarded(PyObject *module, PyObject *start);
PyObject *call_guarded(PyObject *module, PyObject *const *args, Py_ssize_t count);
PyObject *end_guard(PyObject *module, PyObject *nothing);
