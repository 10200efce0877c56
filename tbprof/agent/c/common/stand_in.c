#include "common/stand_in.h"

PyObject *stand_in_attribute(PyObject *self, PyObject *name)
{
    return PyObject_GetAttr(((StandIn *)self)->inner, name);
}
