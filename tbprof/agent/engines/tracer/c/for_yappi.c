#include "for_yappi.h"

#include "callback.h"

static PyObject *ask, *answer;
uint64_t answered_thread;

CALLBACK(answer_for_thread)
{
    uint64_t thread = PyThreadState_Get()->id;
    if (thread == answered_thread)
        return Py_NewRef(answer);
    /* This may run Python and let other threads in, so nothing is kept until it is over. */
    PyObject *fresh = PyObject_CallNoArgs(ask);
    if (fresh) {
        Py_XSETREF(answer, Py_NewRef(fresh));
        answered_thread = thread;
    }
    return fresh;
}

PyObject *per_thread(PyObject *Py_UNUSED(module), PyObject *function)
{
    answered_thread = 0;
    Py_XSETREF(ask, Py_NewRef(function));
    return callback_new(answer_for_thread);
}

static PyObject *variable, *fallback;

CALLBACK(read_variable)
{
    PyObject *value;
    return PyContextVar_Get(variable, fallback, &value) < 0 ? NULL : value;
}

PyObject *variable_reader(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *new_variable, *new_fallback;
    if (!PyArg_ParseTuple(args, "O!O", &PyContextVar_Type, &new_variable, &new_fallback))
        return NULL;
    Py_XSETREF(variable, Py_NewRef(new_variable));
    Py_XSETREF(fallback, Py_NewRef(new_fallback));
    return callback_new(read_variable);
}
