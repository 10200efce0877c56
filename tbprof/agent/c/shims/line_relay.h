/* The C half of engines/lines/activations.py. */
#pragma once

#include "compat.h"

int line_relay_add_to(PyObject *module);
