/* Notes that a signal has arrived, which Python tells only its main thread, and only once that runs again. */
#pragma once

#include <Python.h>

PyObject *note_arrivals(PyObject *module, PyObject *args);
PyObject *arrived_signal(PyObject *module, PyObject *nothing);
