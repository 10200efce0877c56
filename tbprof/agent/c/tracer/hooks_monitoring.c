/* Python 3.12 and later: callbacks for sys.monitoring, in the module's `callbacks` by the names of their events. */
#include "tracer/hooks.h"

#if HAS_MONITORING

#include "common/callback.h"
#include "tracer/compiled.h"

/* The arguments are the code, an offset, and then a value or else a callable and its first argument. */
#define CODE ((PyCodeObject *)args[0])

CALLBACK(on_start)
{
    Stack *stack = current_stack();
    if (likely(stack))
        enter_python(stack, CODE, KIND_PYTHON);
    Py_RETURN_NONE;
}

CALLBACK(on_resume)
{
    Stack *stack = current_stack();
    if (likely(stack))
        resume(stack, CODE, CODE->co_flags & CO_ASYNC ? PyEval_GetFrame() : NULL);
    Py_RETURN_NONE;
}

CALLBACK(on_throw)
{
    Stack *stack = current_stack();
    /* A task can be cancelled before its first step. */
    if (stack && !is_past_the_start(CODE, PyLong_AsLong(args[1])))
        enter_python(stack, CODE, KIND_PYTHON);
    else if (stack)
        resume(stack, CODE, PyEval_GetFrame());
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
    if (likely(stack) && CODE->co_flags & CO_ASYNC)
        suspend(stack, CODE, PyEval_GetFrame(), args[2]);
    else if (likely(stack))
        leave_python(stack, CODE);
    Py_RETURN_NONE;
}

static void enter_other(PyObject *callable)
{
    if (PyMethod_Check(callable))
        callable = PyMethod_GET_FUNCTION(callable);
    if (PyInstanceMethod_Check(callable))
        callable = PyInstanceMethod_GET_FUNCTION(callable);
    PyMethodDef *definition = definition_of(callable);
    Stack *stack = definition || (!PyFunction_Check(callable) && is_compiled(callable)) ? current_stack() : NULL;
    if (stack && definition) {
        enter_builtin(stack, callable, definition);
    } else if (stack) {
        charge(stack, costs.outside[KIND_BUILTIN]);
        Function *function = function_of_callable(callable);
        resume_clock(stack);
        /* Finding the name can run Python, in which another thread may have ended the recording. */
        if ((stack = current_stack()))
            push(stack, function, NULL, KIND_BUILTIN, label_on(stack));
    }
}

CALLBACK(on_call)
{
    if (PyFunction_Check(args[2]))
        Py_RETURN_NONE;
    PyMethodDef *definition = definition_of(args[2]);
    Stack *stack = definition ? current_stack() : NULL;
    if (stack)
        enter_builtin(stack, args[2], definition);
    else if (!definition)
        enter_other(args[2]);
    Py_RETURN_NONE;
}

CALLBACK(on_builtin_return)
{
    Stack *stack = current_stack();
    if (likely(stack))
        leave_builtin(stack);
    Py_RETURN_NONE;
}

static const struct {
    const char *event;
    vectorcallfunc call;
} EVENTS[] = {
    {"PY_START", on_start},   {"PY_RESUME", on_resume},        {"PY_THROW", on_throw},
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
