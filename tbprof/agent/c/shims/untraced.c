#include "shims/untraced.h"

static PyObject *call_untraced(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count, PyObject *keywords)
{
    if (count < 1)
        return PyErr_Format(PyExc_TypeError, "call_untraced() needs a function");
    PyThreadState *thread = PyThreadState_Get();
    PyThreadState_EnterTracing(thread);
    PyObject *result = PyObject_Vectorcall(args[0], args + 1, (size_t)(count - 1), keywords);
    PyThreadState_LeaveTracing(thread);
    return result;
}

static PyObject *as_method(PyObject *Py_UNUSED(module), PyObject *callable)
{
    return PyInstanceMethod_New(callable);
}

static PyMethodDef methods[] = {
    {"call_untraced", (PyCFunction)(void (*)(void))call_untraced, METH_FASTCALL | METH_KEYWORDS,
     "call_untraced(function, *args, **keywords): no hook hears of the call, as if a hook had made it."},
    {"as_method", as_method, METH_O, "The callable, which then binds to an instance as a function does."},
    {NULL, NULL, 0, NULL},
};

int untraced_add_to(PyObject *module)
{
    return PyModule_AddFunctions(module, methods);
}
