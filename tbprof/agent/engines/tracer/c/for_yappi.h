/* Quicker forms of the two callbacks that yappi makes on every event. `wall` and `cpu` also work without them. */
#pragma once

#include <Python.h>

/* The id of the thread state whose answer `per_thread` has kept. Zero it to have the question asked again. */
extern uint64_t answered_thread;

PyObject *per_thread(PyObject *module, PyObject *function);
PyObject *variable_reader(PyObject *module, PyObject *args);
