#include "common/callback.h"

#include <stddef.h>

typedef struct {
    PyObject_HEAD
    vectorcallfunc call;
} Callback;

static PyTypeObject CallbackType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "tbprof.agent._tracer.Callback",
    .tp_basicsize = sizeof(Callback),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_vectorcall_offset = offsetof(Callback, call),
    .tp_call = PyVectorcall_Call,
};

PyObject *callback_new(vectorcallfunc call)
{
    Callback *callback = PyType_Ready(&CallbackType) < 0 ? NULL : PyObject_New(Callback, &CallbackType);
    if (callback)
        callback->call = call;
    return (PyObject *)callback;
}
