/* The C half of audits.py. */
#pragma once

#include "compat.h"

PyObject *relay_audit(PyObject *module, PyObject *args);
