/* Knows which thread holds each of Python's locks, and tells listeners when another has to wait for it.
 *
 * `with lock:` makes no call that a profile hook hears of, and a wrapper around each lock would be slow and visible. So
 * the C functions behind the lock types' methods are replaced. The types, and the methods' names, stay as they are. */
#pragma once

#include <Python.h>

int locks_add_to(PyObject *module);
