/* The C half of audits.py. */
#pragma once

#include <Python.h>

PyObject *relay_audit(PyObject *module, PyObject *args);
