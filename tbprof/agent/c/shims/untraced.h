/* The C half of `labels.untraced`. */
#pragma once

#include "compat.h"

int untraced_add_to(PyObject *module);
