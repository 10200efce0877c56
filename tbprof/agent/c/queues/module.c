/* tbprof.agent._queues: another module in the extension's file, for the waits of units in queues. */
#include "queues/connections.h"
#include "queues/holder_stacks.h"
#include "queues/locks.h"
#include "queues/thread_contexts.h"
#include "queues/turns.h"

static PyMethodDef methods[] = {
    {"stack_of", stack_of, METH_O,
     "stack_of(thread ident, frame or coroutine): rows of path, name, first line and line, the outermost first."},
    {"thread_contexts", thread_contexts, METH_NOARGS, "The current context of each thread, by its ident."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, .m_name = "tbprof.agent._queues", .m_size = -1, .m_methods = methods,
};

PyMODINIT_FUNC PyInit__queues(void)
{
    PyObject *module = PyModule_Create(&definition);
    if (module && (connections_add_to(module) < 0 || locks_add_to(module) < 0 || turns_add_to(module) < 0))
        Py_CLEAR(module);
    return module;
}
