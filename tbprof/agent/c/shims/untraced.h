/* The C half of `labels.untraced`. */
#pragma once

#include <Python.h>

int untraced_add_to(PyObject *module);
