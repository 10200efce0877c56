/* Python 3.10 and 3.11: the profile hook, which each thread sets for itself. */
#include "tracer/hooks.h"

#if !HAS_MONITORING

#define RESUMABLE (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR)

static bool with_builtins;

static void on_call(Stack *stack, PyFrameObject *frame)
{
    PyCodeObject *code = code_of(frame);
    if ((code->co_flags & RESUMABLE) && has_run_before(frame, code))
        resume(stack, code, frame);
    else
        enter_python(stack, code, KIND_PYTHON);
}

/* When a frame that was thrown into gives a result, 3.11 goes on in the frame that awaits it without reporting that. */
static void wake_passed_caller(Stack *stack, PyFrameObject *frame, PyCodeObject *code, PyObject *value)
{
    Call *call = stack->top;
    if (!RESUMES_SILENTLY_AFTER_THROW || !value || call->code != code || likely(!call[-1].passed_frame))
        return;
    if (!is_suspended(frame) || strcmp(Py_TYPE(value)->tp_name, "async_generator_wrapped_value") == 0)
        call[-1].passed_frame = NULL;
}

static void on_return(Stack *stack, PyFrameObject *frame, PyObject *value)
{
    PyCodeObject *code = code_of(frame);
    if (code->co_flags & RESUMABLE)
        wake_passed_caller(stack, frame, code, value);
    if (code->co_flags & CO_ASYNC && value && is_suspended(frame))
        suspend(stack, code, frame, value);
    else
        leave_python(stack, code);
}

static int on_event(PyObject *Py_UNUSED(object), PyFrameObject *frame, int event, PyObject *argument)
{
    bool in_python = event == PyTrace_CALL || event == PyTrace_RETURN;
    Stack *stack = in_python || with_builtins ? current_stack() : NULL;
    if (!stack)
        return 0;
    if (event == PyTrace_CALL)
        on_call(stack, frame);
    else if (event == PyTrace_RETURN)
        on_return(stack, frame, argument);
    else if (event != PyTrace_C_CALL)
        leave_builtin(stack);
    else if (PyCFunction_Check(argument))
        enter_builtin(stack, argument, ((PyCFunctionObject *)argument)->m_ml);
    return 0;
}

static PyObject *hook_thread(PyObject *Py_UNUSED(module), PyObject *builtins)
{
    with_builtins = builtins == Py_True;
    PyEval_SetProfile(on_event, NULL);
    Py_RETURN_NONE;
}

static PyObject *thread_is_hooked(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyBool_FromLong(*profile_hook_of(PyThreadState_Get()) == on_event);
}

static PyMethodDef methods[] = {
    {"hook_thread", hook_thread, METH_O, "hook_thread(builtins): trace the calling thread."},
    {"thread_is_hooked", thread_is_hooked, METH_NOARGS, "False once another profiler has taken this thread's hook."},
    {NULL, NULL, 0, NULL},
};

int hooks_add_to(PyObject *module)
{
    return PyModule_AddFunctions(module, methods);
}

#endif
