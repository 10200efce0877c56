/* For engines/memory. */
#pragma once

#include "compat.h"

int main_thread_add_to(PyObject *module);
