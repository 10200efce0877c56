#include "queues/holder_stacks.h"

#include <frameobject.h>
#include <stdbool.h>

#define MOST_FRAMES 64

/* Append the path, name, first line and current line. */
static int add_frame(PyObject *rows, PyFrameObject *frame)
{
    PyCodeObject *code = PyFrame_GetCode(frame);
    PyObject *name = PyObject_GetAttrString((PyObject *)code, "co_qualname");
    if (!name) { /* Python 3.10 has none */
        PyErr_Clear();
        name = Py_NewRef(code->co_name);
    }
    int line = PyFrame_GetLineNumber(frame);
    PyObject *row = Py_BuildValue("ONii", code->co_filename, name, code->co_firstlineno, line < 0 ? 0 : line);
    int status = row ? PyList_Append(rows, row) : -1;
    Py_XDECREF(row);
    Py_DECREF(code);
    return status;
}

/* Takes over the reference to `frame`, which may be NULL. */
static int add_callers(PyObject *rows, PyFrameObject *frame)
{
    int status = 0;
    while (frame && status == 0 && PyList_GET_SIZE(rows) < MOST_FRAMES) {
        status = add_frame(rows, frame);
        Py_SETREF(frame, PyFrame_GetBack(frame));
    }
    Py_XDECREF(frame);
    return status < 0 ? -1 : PyList_Reverse(rows);
}

static int find_suspended(PyObject *referent, void *found)
{
    if (!PyCoro_CheckExact(referent) && !PyAsyncGen_CheckExact(referent))
        return 0;
    PyObject *awaited = PyObject_GetAttrString(referent, PyCoro_CheckExact(referent) ? "cr_await" : "ag_await");
    if (awaited && awaited != Py_None)
        *(PyObject **)found = referent;
    Py_XDECREF(awaited);
    return *(PyObject **)found != NULL;
}

/* Some awaitables drive a coroutine without saying which: the result of __await__() or __anext__(), or a generator
   that calls send(). It is the suspended one among the objects that they refer to. Returns a borrowed reference. */
static PyObject *driven_by(PyObject *awaitable)
{
    PyObject *found = NULL;
    if (PyObject_IS_GC(awaitable) && Py_TYPE(awaitable)->tp_traverse)
        Py_TYPE(awaitable)->tp_traverse(awaitable, find_suspended, &found);
    return found;
}

/* A suspended coroutine has no callers. It leads to what it awaits instead. */
static int add_awaited(PyObject *rows, PyObject *awaitable)
{
    /* Each is kept alive by the one that awaits it, and no Python code runs meanwhile. */
    while (awaitable && PyList_GET_SIZE(rows) < MOST_FRAMES) {
        bool is_coroutine = PyCoro_CheckExact(awaitable), is_generator = PyGen_CheckExact(awaitable);
        if (!is_coroutine && !is_generator && !PyAsyncGen_CheckExact(awaitable)) {
            awaitable = driven_by(awaitable);
            continue;
        }
        const char *link = is_coroutine ? "cr_await" : is_generator ? "gi_yieldfrom" : "ag_await";
        PyObject *frame = PyObject_GetAttrString(awaitable, is_coroutine ? "cr_frame" : is_generator ? "gi_frame" : "ag_frame");
        int status = !frame ? -1 : PyFrame_Check(frame) ? add_frame(rows, (PyFrameObject *)frame) : 0;
        PyObject *next = status == 0 ? PyObject_GetAttrString(awaitable, link) : NULL;
        if (next == Py_None && is_generator) /* the variables are in the frame before Python 3.11 */
            awaitable = driven_by(awaitable) ?: driven_by(frame);
        else
            awaitable = next == Py_None ? NULL : next;
        Py_XDECREF(frame);
        if (!next)
            return -1;
        Py_DECREF(next);
    }
    return 0;
}

static PyFrameObject *frame_of_thread(unsigned long ident)
{
    PyThreadState *thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
    while (thread && thread->thread_id != ident)
        thread = PyThreadState_Next(thread);
    return thread ? PyThreadState_GetFrame(thread) : NULL;
}

PyObject *stack_of(PyObject *Py_UNUSED(module), PyObject *runner)
{
    /* A collection could run Python code, which would let the other thread go on, or end. */
    int was_collecting = PyGC_Disable();
    PyObject *rows = PyList_New(0), *stack = NULL;
    int status = !rows                       ? -1
                 : PyLong_CheckExact(runner) ? add_callers(rows, frame_of_thread(PyLong_AsUnsignedLongMask(runner)))
                 : PyFrame_Check(runner)     ? add_callers(rows, (PyFrameObject *)Py_NewRef(runner))
                                             : add_awaited(rows, runner);
    if (status == 0)
        stack = PyList_AsTuple(rows);
    Py_XDECREF(rows);
    if (was_collecting)
        PyGC_Enable();
    return stack;
}
