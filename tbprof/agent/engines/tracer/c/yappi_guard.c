#include "yappi_guard.h"

#include <frameobject.h>

#include "for_yappi.h"
#include "tree.h"

static Py_tracefunc yappi_hook;
static bool guarding;
static PyObject *spare_stand_in;

static int guard(PyObject *object, PyFrameObject *frame, int event, PyObject *argument);

/* yappi puts its bare hook back whenever it makes or rebinds a context: from Python 3.12 on, in every thread. */
static void guard_all_threads(void)
{
    PyThreadState *thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
    for (; thread; thread = PyThreadState_Next(thread))
        if (thread->c_profilefunc == yappi_hook)
            thread->c_profilefunc = guard;
}

static void tell_yappi(PyThreadState *thread, PyFrameObject *frame, int event, PyObject *argument)
{
    yappi_hook(NULL, frame, event, argument);
    if (thread->c_profilefunc == yappi_hook)
        guard_all_threads();
}

/* Finding a thread's context can run Python, so have that over with first. False if the profile ended meanwhile. */
static bool find_context(PyThreadState *thread, PyFrameObject *frame)
{
    if (thread->id != answered_thread)
        tell_yappi(thread, frame, PyTrace_LINE, Py_None);
    return guarding;
}

static void enter_python(PyThreadState *thread, PyFrameObject *frame)
{
    if (!find_context(thread, frame))
        return;
    /* yappi looks for `self` only in a function that has arguments. Nothing else runs before the count is back. */
    PyCodeObject *code = PyFrame_GetCode(frame);
    int count = code->co_argcount;
    code->co_argcount = 0;
    tell_yappi(thread, frame, PyTrace_CALL, Py_None);
    code->co_argcount = count;
    Py_DECREF(code);
}

static PyObject *do_nothing(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(nothing))
{
    Py_RETURN_NONE;
}

/* yappi knows a builtin by its definition, and looks no further into one that is bound to nothing. */
static void enter_builtin(PyThreadState *thread, PyFrameObject *frame, PyObject *builtin)
{
    static PyMethodDef at_rest = {STAND_IN, do_nothing, METH_NOARGS, NULL};
    PyObject *object = spare_stand_in ? spare_stand_in : PyCFunction_New(&at_rest, NULL);
    if (!object) {
        PyErr_Clear();
        tell_yappi(thread, frame, PyTrace_C_CALL, builtin);
        return;
    }
    if (object == spare_stand_in)
        spare_stand_in = NULL;
    else
        PyObject_GC_UnTrack(object); /* or the program could come by it, through gc.get_objects() */
    PyCFunctionObject *stand_in = (PyCFunctionObject *)object;
    if (find_context(thread, frame)) {
        stand_in->m_ml = ((PyCFunctionObject *)builtin)->m_ml;
        tell_yappi(thread, frame, PyTrace_C_CALL, object);
        stand_in->m_ml = &at_rest;
    }
    if (Py_REFCNT(object) == 1) {
        Py_XSETREF(spare_stand_in, object);
        return;
    }
    /* yappi has kept it, so it had not seen this builtin before. */
    stand_in->m_module = builtin_name(builtin);
    if (!stand_in->m_module)
        PyErr_Clear();
    Py_DECREF(object);
}

static int guard(PyObject *Py_UNUSED(object), PyFrameObject *frame, int event, PyObject *argument)
{
    if (!guarding)
        return 0;
    PyThreadState *thread = PyThreadState_Get();
    if (event == PyTrace_CALL)
        enter_python(thread, frame);
    else if (event == PyTrace_C_CALL && PyCFunction_Check(argument))
        enter_builtin(thread, frame, argument);
    else
        tell_yappi(thread, frame, event, argument);
    return 0;
}

PyObject *start_guarded(PyObject *Py_UNUSED(module), PyObject *start)
{
    PyObject *result = PyObject_CallNoArgs(start);
    Py_tracefunc hook = PyThreadState_Get()->c_profilefunc;
    /* An audit hook may have refused yappi its hook. */
    if (result && hook && hook != guard) {
        yappi_hook = hook;
        guarding = true;
        guard_all_threads();
    }
    return result;
}

PyObject *call_guarded(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count)
{
    if (count < 1)
        return PyErr_Format(PyExc_TypeError, "nothing to call");
    PyObject *result = PyObject_Vectorcall(args[0], args + 1, (size_t)count - 1, NULL);
    answered_thread = 0;
    if (yappi_hook)
        guard_all_threads();
    return result;
}

PyObject *end_guard(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    guarding = false;
    Py_RETURN_NONE;
}
