/* Before Python 3.12 a thread has one trace hook, and `tbprof lines` has two listeners. This stands in front of
 * line_profiler's hook, and also tells Python of the few events that concern timed code. A hook written in Python would
 * slow every call of the program, and on 3.10 keep a copy of each frame's variables alive. */
#include "shims/line_relay.h"

#if !HAS_MONITORING

#define RESUMABLE (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR)

static Py_tracefunc line_profiler;
static PyObject *timed, *listeners;
enum { ON_ENTER, ON_LINE, ON_YIELD, ON_LEAVE, LISTENERS };

static int tell(int listener, PyCodeObject *code, PyFrameObject *frame, PyObject *value)
{
    PyObject *identity = PyLong_FromVoidPtr(code);
    int is_timed = identity ? PyDict_Contains(timed, identity) : -1;
    Py_XDECREF(identity);
    if (is_timed <= 0)
        return is_timed;
    PyObject *result = PyObject_CallFunctionObjArgs(PyTuple_GET_ITEM(listeners, listener), frame, value, NULL);
    Py_XDECREF(result);
    return result ? 0 : -1;
}

static int relay(PyObject *manager, PyFrameObject *frame, int event, PyObject *value)
{
    if (line_profiler(manager, frame, event, value) < 0)
        return -1;
    PyCodeObject *code = code_of(frame);
    bool resumable = code->co_flags & RESUMABLE;
    if (event == PyTrace_CALL)
        return tell(ON_ENTER, code, frame, NULL);
    if (event == PyTrace_LINE && (resumable || !(code->co_flags & CO_OPTIMIZED)))
        return tell(ON_LINE, code, frame, NULL);
    if (event == PyTrace_RETURN && resumable && value && is_suspended(frame))
        return tell(ON_YIELD, code, frame, value);
    return event == PyTrace_RETURN ? tell(ON_LEAVE, code, frame, NULL) : 0;
}

static PyObject *relay_lines(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *codes, *functions;
    if (!PyArg_ParseTuple(args, "O!O!", &PyDict_Type, &codes, &PyTuple_Type, &functions))
        return NULL;
    Py_tracefunc *hook = trace_hook_of(PyThreadState_Get());
    if (PyTuple_GET_SIZE(functions) != LISTENERS || !*hook || *hook == relay)
        return PyErr_Format(PyExc_ValueError, "this takes %d listeners, and a newly set trace hook", LISTENERS);
    Py_XSETREF(timed, Py_NewRef(codes));
    Py_XSETREF(listeners, Py_NewRef(functions));
    line_profiler = *hook;
    *hook = relay;
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"relay_lines", relay_lines, METH_VARARGS,
     "relay_lines(timed, (on_enter, on_line, on_yield, on_leave)): `timed` has the id of each timed code object."},
    {NULL, NULL, 0, NULL},
};

int line_relay_add_to(PyObject *module)
{
    return PyModule_AddFunctions(module, methods);
}

#else

int line_relay_add_to(PyObject *Py_UNUSED(module))
{
    return 0;
}

#endif
