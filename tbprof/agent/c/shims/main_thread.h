/* For engines/memory. */
#pragma once

#include <Python.h>

int main_thread_add_to(PyObject *module);
