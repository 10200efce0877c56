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

/* A suspended coroutine has no callers. It leads to what it awaits instead. */
static int add_awaited(PyObject *rows, PyObject *awaitable)
{
    int status = 0;
    Py_INCREF(awaitable);
    while (awaitable && status == 0 && (PyCoro_CheckExact(awaitable) || PyGen_CheckExact(awaitable))) {
        bool is_coroutine = PyCoro_CheckExact(awaitable);
        PyObject *frame = PyObject_GetAttrString(awaitable, is_coroutine ? "cr_frame" : "gi_frame");
        status = !frame ? -1 : PyFrame_Check(frame) ? add_frame(rows, (PyFrameObject *)frame) : 0;
        Py_XDECREF(frame);
        if (status == 0)
            Py_SETREF(awaitable, PyObject_GetAttrString(awaitable, is_coroutine ? "cr_await" : "gi_yieldfrom"));
    }
    status = awaitable ? status : -1;
    Py_XDECREF(awaitable);
    return status;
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
