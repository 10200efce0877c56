/* Runs Python on the main thread, at a moment when the profile hook hears of every frame on its stack. memray crashes if
 * it reads a stack with any other frame on it, as it is never told when that frame has gone. */
#include "shims/main_thread.h"

static PyObject *waiting;

static int run(void *Py_UNUSED(nothing))
{
    PyObject *function = waiting;
    waiting = NULL;
    PyObject *result = hook_depth() ? Py_NewRef(Py_None) : PyObject_CallNoArgs(function);
    Py_DECREF(function);
    Py_XDECREF(result);
    return result ? 0 : -1;
}

static PyObject *try_on_main_thread(PyObject *Py_UNUSED(module), PyObject *function)
{
    if (!waiting && Py_AddPendingCall(run, NULL) == 0)
        waiting = Py_NewRef(function);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"try_on_main_thread", try_on_main_thread, METH_O,
     "try_on_main_thread(function): call it there soon, unless the hooks are suspended then. Ask again if need be."},
    {NULL, NULL, 0, NULL},
};

int main_thread_add_to(PyObject *module)
{
    return PyModule_AddFunctions(module, methods);
}
