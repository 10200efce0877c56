#include "shims/tracebacks.h"

/* Python 3.10 keeps the traceback that a bare `raise` uses apart from the exception, where only C can change it. */
PyObject *hide_frame(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    PyObject *type, *error, *traceback;
    PyErr_GetExcInfo(&type, &error, &traceback);
    if (traceback && PyTraceBack_Check(traceback)) {
        PyObject *below = (PyObject *)((PyTracebackObject *)traceback)->tb_next;
        Py_SETREF(traceback, Py_NewRef(below ? below : Py_None));
        PyException_SetTraceback(error, traceback);
    }
    PyErr_SetExcInfo(type, error, traceback);
    Py_RETURN_NONE;
}
