#include "queues/thread_contexts.h"

PyObject *thread_contexts(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    /* Made first, as making it can start a collection, whose finalizers could let a thread end. */
    PyObject *contexts = PyDict_New();
    PyThreadState *thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
    for (; thread && contexts; thread = PyThreadState_Next(thread)) {
        if (!thread->context)
            continue;
        PyObject *ident = PyLong_FromUnsignedLong(thread->thread_id);
        if (!ident || PyDict_SetItem(contexts, ident, thread->context) < 0)
            Py_CLEAR(contexts);
        Py_XDECREF(ident);
    }
    return contexts;
}
