#include "tracer/sites.h"

/* Frames that are on no stack: that of a call being reported, and those of a hook written in Python. */
#define MOST_SKIPPED 4
/* Reading a stack's lines takes microseconds, so it is done once for this much time, and on a new stack. */
#define READING_NANOSECONDS 2000000

static bool has_lines(const Call *call)
{
    return call->visible && call->charged == call->context;
}

/* A majority vote, which needs no table: a line with over half of the weight is sure to win. */
static void vote(Node *node, int32_t *winner, int64_t *lead, int line, int64_t weight)
{
    if (*winner == line) {
        *lead += weight;
    } else if (*lead > weight) {
        *lead -= weight;
    } else {
        *lead = weight - *lead + 1;
        *winner = line;
        node->has_new_site = true;
    }
}

static bool runs(PyFrameObject *frame, const Call *call)
{
    return code_of(frame) == call->code;
}

static void step_back(PyFrameObject **frame)
{
    Py_SETREF(*frame, PyFrame_GetBack(*frame));
}

/* With `only_new`, it stops at the first call whose site has been read before. */
static void read_lines(Stack *stack, int64_t weight, bool awaited, bool only_new)
{
    /* Frame objects are made on demand, and a collection would run finalizers in the middle of an event. */
    int collecting = PyGC_Disable();
    PyFrameObject *frame = (PyFrameObject *)Py_XNewRef((PyObject *)PyEval_GetFrame());
    Call *pending = stack->top;
    for (Call *call = stack->top; frame && call > stack->calls && has_lines(pending); call--) {
        if (only_new && pending->charged->site_lead)
            break;
        if (!call->code)
            continue;
        for (int skipped = 0; frame && !runs(frame, call) && skipped < MOST_SKIPPED; skipped++)
            step_back(&frame);
        if (!frame || !runs(frame, call))
            break;
        if (call->visible) {
            int line = (int)clamp(PyFrame_GetLineNumber(frame), 0, INT32_MAX);
            if (call == stack->top && awaited)
                vote(call->charged, &call->charged->line, &call->charged->line_lead, line, weight);
            for (; pending > call; pending--)
                if (has_lines(pending) && pending->charged != &sink)
                    vote(pending->charged, &pending->charged->site, &pending->charged->site_lead, line, weight);
        }
        step_back(&frame);
    }
    /* A thread's first call has no caller to read. */
    if (has_lines(pending) && !pending->charged->site_lead)
        pending->charged->site_lead = 1;
    Py_XDECREF(frame);
    PyErr_Clear();
    if (collecting)
        PyGC_Enable();
}

void sites_note(Stack *stack, int64_t weight, bool awaited)
{
    static int64_t unread;
    if (!has_lines(stack->top) || stack->top->charged == &sink)
        return;
    int64_t interval = to_ticks(READING_NANOSECONDS);
    if (weight >= interval) {
        read_lines(stack, weight, awaited, false);
    } else if ((unread += weight) >= interval) {
        unread -= interval;
        read_lines(stack, interval, awaited, false);
    } else if (!stack->top->charged->site_lead) {
        read_lines(stack, weight, awaited, true);
    }
}
