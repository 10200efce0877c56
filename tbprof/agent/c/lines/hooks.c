#include "lines/hooks.h"

#include "lines/timer.h"

/* What it means that a frame has been suspended with this value. */
static LineEvent suspension(const PyCodeObject *code, PyObject *value)
{
    /* An asynchronous generator wraps what it yields, to tell that from what it awaits. */
    if (code->co_flags & CO_ASYNC_GENERATOR)
        return strcmp(Py_TYPE(value)->tp_name, "async_generator_wrapped_value") ? CALL_AWAITS : CALL_ENDS;
    return code->co_flags & CO_ASYNC ? CALL_AWAITS : CALL_ENDS;
}

#if HAS_MONITORING

/* Every callback gets the code first. A line's number comes second, and what is yielded third. */
static PyObject *pass_on(LineEvent event, PyObject *const *args, Py_ssize_t count)
{
    PyFrameObject *frame = count >= 2 && lines_are_timed(args[0]) ? PyEval_GetFrame() : NULL;
    if (frame && event == CALL_AWAITS && count >= 3)
        event = suspension(code_of(frame), args[2]);
    if (frame)
        lines_hear(event, frame, event == LINE_BEGINS ? (int)PyLong_AsLong(args[1]) : 0);
    Py_RETURN_NONE;
}

#define CALLBACK(name, event) \
    static PyObject *name(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) \
    { \
        return pass_on(event, args, count); \
    }
#define METHOD(name) {#name, (PyCFunction)(void (*)(void))name, METH_FASTCALL, "A callback for sys.monitoring."}

CALLBACK(timed_call_begins, CALL_BEGINS)
CALLBACK(timed_call_thrown_into, CALL_THROWN_INTO)
CALLBACK(timed_line_begins, LINE_BEGINS)
CALLBACK(timed_call_yields, CALL_AWAITS)
CALLBACK(timed_call_ends, CALL_ENDS)

static PyMethodDef methods[] = {
    METHOD(timed_call_begins), METHOD(timed_call_thrown_into), METHOD(timed_line_begins),
    METHOD(timed_call_yields), METHOD(timed_call_ends),        {NULL, NULL, 0, NULL},
};

#else

static int hook(PyObject *Py_UNUSED(object), PyFrameObject *frame, int what, PyObject *value)
{
    PyCodeObject *code = code_of(frame);
    bool is_timed = lines_are_timed(code);
    if (what == PyTrace_LINE && is_timed)
        lines_hear(LINE_BEGINS, frame, PyFrame_GetLineNumber(frame));
    else if (what == PyTrace_LINE)
        lines_pass_over(LINE_BEGINS);
    else if (what == PyTrace_CALL && is_timed)
        lines_hear(CALL_BEGINS, frame, 0);
    else if (what == PyTrace_CALL)
        lines_pass_over(CALL_BEGINS);
    else if (what == PyTrace_RETURN && is_timed)
        lines_hear(value && is_suspended(frame) ? suspension(code, value) : CALL_ENDS, frame, 0);
    return 0;
}

/* sys.gettrace() gives this very function. So a tool that borrows the hook and then puts it back starts us again. */
static PyObject *set_line_hook(PyObject *module, PyObject *args)
{
    PyObject *itself = PyObject_GetAttrString(module, "set_line_hook");
    if (!itself)
        return NULL;
    PyEval_SetTrace(hook, itself);
    Py_DECREF(itself);
    if (PyTuple_GET_SIZE(args) && PyFrame_Check(PyTuple_GET_ITEM(args, 0)))
        hook(NULL, (PyFrameObject *)PyTuple_GET_ITEM(args, 0), PyTrace_CALL, NULL);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"set_line_hook", set_line_hook, METH_VARARGS, "Take this thread's trace hook, for the line timer."},
    {NULL, NULL, 0, NULL},
};

#endif

int line_hooks_add_to(PyObject *module)
{
    return PyModule_AddFunctions(module, methods);
}
