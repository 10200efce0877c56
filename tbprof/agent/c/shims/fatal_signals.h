#pragma once

#include <Python.h>

int fatal_signals_add_to(PyObject *module);
