/* Shows another thread's context variables, which say what unit it is working for. */
#pragma once

#include <Python.h>

PyObject *thread_contexts(PyObject *module, PyObject *unused);
