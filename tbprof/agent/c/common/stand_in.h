/* A callable of ours that the program calls in place of another, to which it passes the call on. */
#pragma once

#include "compat.h"

/* Such an object begins with these fields, and its type has `stand_in_attribute` as its `tp_getattro`. */
typedef struct {
    PyObject_HEAD
    vectorcallfunc call;
    PyObject *inner;
} StandIn;

PyObject *stand_in_attribute(PyObject *self, PyObject *name);

/* What the program meant to call. Borrowed. */
static inline PyObject *without_stand_in(PyObject *callable)
{
    return Py_TYPE(callable)->tp_getattro == stand_in_attribute ? ((StandIn *)callable)->inner : callable;
}
