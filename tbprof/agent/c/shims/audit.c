#include "shims/audit.h"

static bool sets_a_hook(PyObject *event)
{
    return PyUnicode_CompareWithASCIIString(event, "sys.setprofile") == 0 ||
           PyUnicode_CompareWithASCIIString(event, "sys.settrace") == 0;
}

static bool caller_is_the_agent(void)
{
    static const char package[] = "tbprof.agent.";
    PyObject *globals = PyEval_GetGlobals();
    PyObject *name = globals ? PyDict_GetItemString(globals, "__name__") : NULL;
    bool plain = name && PyUnicode_CheckExact(name) && PyUnicode_IS_COMPACT_ASCII(name);
    return plain && strncmp(PyUnicode_DATA(name), package, sizeof package - 1) == 0;
}

PyObject *relay_audit(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *hook, *event, *details;
    int traced;
    if (!PyArg_ParseTuple(args, "OpUO", &hook, &traced, &event, &details))
        return NULL;
    /* Some profilers set their hooks from inside them. Python counts an untraced audit hook as a level too. */
    bool inside_a_hook = hook_depth() > (traced ? 0 : 1);
    if (sets_a_hook(event) && (inside_a_hook || caller_is_the_agent()))
        Py_RETURN_NONE;
    return PyObject_CallFunctionObjArgs(hook, event, details, NULL);
}
