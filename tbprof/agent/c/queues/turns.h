/* Times how late an event loop gets round to each callback: from when it could have run until it does. */
#pragma once

#include <Python.h>

int turns_add_to(PyObject *module);
