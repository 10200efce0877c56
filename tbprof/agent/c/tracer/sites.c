#include "tracer/sites.h"

/* Frames that are on no stack: that of a call being reported, and those of a hook written in Python. */
#define MOST_SKIPPED 4

static bool wants_site(const Call *call, int64_t weight)
{
    return call->visible && call->charged == call->context && call->charged->site_weight < weight - weight / 4;
}

static bool runs(PyFrameObject *frame, const Call *call)
{
    return code_of(frame) == call->code;
}

static void step_back(PyFrameObject **frame)
{
    Py_SETREF(*frame, PyFrame_GetBack(*frame));
}

void sites_note(Stack *stack, int64_t weight, bool awaited)
{
    if (!wants_site(stack->top, weight))
        return;
    /* Frame objects are made on demand, and a collection would run finalizers in the middle of an event. */
    int collecting = PyGC_Disable();
    PyFrameObject *frame = (PyFrameObject *)Py_XNewRef((PyObject *)PyEval_GetFrame());
    Call *pending = stack->top;
    for (Call *call = stack->top; frame && call > stack->calls && wants_site(pending, weight); call--) {
        if (!call->code)
            continue;
        for (int skipped = 0; frame && !runs(frame, call) && skipped < MOST_SKIPPED; skipped++)
            step_back(&frame);
        if (!frame || !runs(frame, call))
            break;
        if (call->visible) {
            int line = (int)clamp(PyFrame_GetLineNumber(frame), 0, INT32_MAX);
            if (call == stack->top && awaited) {
                call->charged->line = line;
                call->charged->has_new_site = true;
            }
            for (; pending > call; pending--) {
                if (wants_site(pending, weight)) {
                    pending->charged->has_new_site |= pending->charged->site != line;
                    pending->charged->site = line;
                    pending->charged->site_weight = weight;
                }
            }
        }
        step_back(&frame);
    }
    /* A thread's first call has no caller to read. */
    if (wants_site(pending, weight))
        pending->charged->site_weight = weight;
    Py_XDECREF(frame);
    PyErr_Clear();
    if (collecting)
        PyGC_Enable();
}
