/* Python 3.12 and later: callbacks for sys.monitoring, in the module's `callbacks` by the names of their events. */
#include "hooks.h"

#if PY_VERSION_HEX >= 0x030C0000

#include "callback.h"

/* The arguments are the code, an offset, and then a value or else a callable and its first argument. */
#define CODE ((PyCodeObject *)args[0])

CALLBACK(on_start)
{
    Stack *stack = current_stack();
    if (likely(stack))
        enter(stack, (Key)CODE, args[0], false);
    Py_RETURN_NONE;
}

CALLBACK(on_resume)
{
    Stack *stack = current_stack();
    if (likely(stack)) {
        enter(stack, (Key)CODE, args[0], true);
        if (IS_COROUTINE(CODE))
            awaits_resume(PyEval_GetFrame(), stack->last_event);
    }
    Py_RETURN_NONE;
}

CALLBACK(on_return)
{
    Stack *stack = current_stack();
    if (likely(stack))
        leave_python(stack, CODE);
    Py_RETURN_NONE;
}

CALLBACK(on_yield)
{
    Stack *stack = current_stack();
    const Call *call = likely(stack) ? leave_python(stack, CODE) : NULL;
    if (call && IS_COROUTINE(CODE))
        awaits_suspend(PyEval_GetFrame(), call, args[2], stack->last_event);
    Py_RETURN_NONE;
}

static inline PyMethodDef *definition_of(PyObject *callable)
{
    if (Py_IS_TYPE(callable, &PyCFunction_Type) || Py_IS_TYPE(callable, &PyCMethod_Type))
        return ((PyCFunctionObject *)callable)->m_ml;
    return Py_IS_TYPE(callable, &PyMethodDescr_Type) ? ((PyMethodDescrObject *)callable)->d_method : NULL;
}

CALLBACK(on_call)
{
    PyMethodDef *definition = definition_of(args[2]);
    Stack *stack = definition ? current_stack() : NULL;
    if (stack)
        enter(stack, KEY_OF_BUILTIN(definition), args[2], false);
    Py_RETURN_NONE;
}

CALLBACK(on_builtin_return)
{
    Stack *stack = definition_of(args[2]) ? current_stack() : NULL;
    if (stack)
        leave_builtin(stack);
    Py_RETURN_NONE;
}

static const struct {
    const char *event;
    vectorcallfunc call;
} EVENTS[] = {
    {"PY_START", on_start},   {"PY_RESUME", on_resume},        {"PY_THROW", on_resume},
    {"PY_RETURN", on_return}, {"PY_UNWIND", on_return},        {"PY_YIELD", on_yield},
    {"CALL", on_call},        {"C_RETURN", on_builtin_return}, {"C_RAISE", on_builtin_return},
};

int hooks_add_to(PyObject *module)
{
    PyObject *callbacks = PyDict_New();
    int status = PyModule_AddObjectRef(module, "callbacks", callbacks);
    for (size_t index = 0; status == 0 && index < sizeof EVENTS / sizeof *EVENTS; index++) {
        PyObject *callback = callback_new(EVENTS[index].call);
        status = callback ? PyDict_SetItemString(callbacks, EVENTS[index].event, callback) : -1;
        Py_XDECREF(callback);
    }
    Py_XDECREF(callbacks);
    return status;
}

#endif
