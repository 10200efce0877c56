/* Hooks that do nothing: the least that any tracer can cost. */
#include <Python.h>

static int on_event(PyObject *object, PyFrameObject *frame, int event, PyObject *argument)
{
    return 0;
}

static PyObject *hook_thread(PyObject *module, PyObject *nothing)
{
    PyEval_SetProfile(on_event, NULL);
    Py_RETURN_NONE;
}

static PyObject *callback(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"hook_thread", hook_thread, METH_NOARGS, NULL},
    {"callback", (PyCFunction)(void (*)(void))callback, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "empty_hook", NULL, -1, methods};

PyMODINIT_FUNC PyInit_empty_hook(void)
{
    return PyModule_Create(&definition);
}
