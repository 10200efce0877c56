/* Python 3.12 and later: callbacks for sys.monitoring, in the module's `callbacks` by the names of their events. */
#include "tracer/hooks.h"

#if HAS_MONITORING

#include "common/callback.h"
#include "common/stand_in.h"
#include "tracer/compiled.h"

/* The arguments are the code, an offset, and then a value or else a callable and its first argument. */
#define CODE ((PyCodeObject *)args[0])

/* Of the next Python function to start, going by the call that was last announced. */
static Kind next_start = KIND_IMPLICIT;

/* An offset that only this event refers to was allocated for it. */
static inline bool is_far(PyObject *const *args)
{
    return Py_REFCNT(args[1]) == 1;
}

static inline Stack *stack_at(PyObject *const *args)
{
    Stack *stack = current_stack();
    if (likely(stack) && is_far(args))
        add_to_gap(stack, KIND_FAR);
    return stack;
}

CALLBACK(on_start)
{
    Stack *stack = current_stack();
    if (likely(stack))
        enter_python(stack, CODE, next_start);
    next_start = KIND_IMPLICIT;
    Py_RETURN_NONE;
}

CALLBACK(on_resume)
{
    Stack *stack = stack_at(args);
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
    Stack *stack = stack_at(args);
    if (likely(stack))
        leave_python(stack, CODE);
    Py_RETURN_NONE;
}

CALLBACK(on_yield)
{
    Stack *stack = stack_at(args);
    if (likely(stack) && CODE->co_flags & CO_ASYNC)
        suspend(stack, CODE, PyEval_GetFrame(), args[2]);
    else if (likely(stack))
        leave_python(stack, CODE);
    Py_RETURN_NONE;
}

static void enter_other(Stack *stack, PyObject *callable)
{
    if (PyMethod_Check(callable))
        callable = PyMethod_GET_FUNCTION(callable);
    callable = without_stand_in(callable);
    if (PyInstanceMethod_Check(callable))
        callable = PyInstanceMethod_GET_FUNCTION(callable);
    PyMethodDef *definition = definition_of(callable);
    if (definition) {
        enter_builtin(stack, callable, definition);
    } else if (PyFunction_Check(callable)) {
        next_start = KIND_PYTHON;
    } else if (!is_compiled(callable)) {
        next_start = PyType_Check(callable) ? KIND_CONSTRUCTOR : KIND_IMPLICIT;
    } else {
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
    if (PyFunction_Check(args[2]) && !is_far(args)) {
        next_start = KIND_PYTHON;
        Py_RETURN_NONE;
    }
    PyMethodDef *definition = definition_of(args[2]);
    Stack *stack = stack_at(args);
    if (likely(stack) && definition)
        enter_builtin(stack, args[2], definition);
    else if (likely(stack))
        enter_other(stack, args[2]);
    Py_RETURN_NONE;
}

CALLBACK(on_builtin_return)
{
    Stack *stack = stack_at(args);
    next_start = KIND_IMPLICIT;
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
