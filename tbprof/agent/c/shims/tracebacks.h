#pragma once

#include <Python.h>

PyObject *hide_frame(PyObject *module, PyObject *nothing);
