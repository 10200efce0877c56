/* Quicker forms of the two callbacks that yappi makes on every event. `wall` and `cpu` also work without them. */
#pragma once

#include <Python.h>

PyObject *per_thread(PyObject *module, PyObject *function);
PyObject *variable_reader(PyObject *module, PyObject *args);
