/* The two ways to hear of calls. Each defines this, to add its own entry points to the module. */
#pragma once

#include "tracer/resumptions.h"
#include "tracer/threads.h"

int hooks_add_to(PyObject *module);

/* NULL unless it is a builtin function or method. */
static inline PyMethodDef *definition_of(PyObject *callable)
{
    if (Py_IS_TYPE(callable, &PyCFunction_Type) || Py_IS_TYPE(callable, &PyCMethod_Type))
        return ((PyCFunctionObject *)callable)->m_ml;
    return Py_IS_TYPE(callable, &PyMethodDescr_Type) ? ((PyMethodDescrObject *)callable)->d_method : NULL;
}
