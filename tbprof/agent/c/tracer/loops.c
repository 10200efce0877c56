#include "tracer/loops.h"

#if !HAS_MONITORING

#include "tracer/threads.h"

static int on_line(PyObject *Py_UNUSED(object), PyFrameObject *frame, int event, PyObject *Py_UNUSED(argument))
{
    Stack *stack = event == PyTrace_LINE ? current_stack() : NULL;
    if (likely(stack) && stack->top->code == code_of(frame) && needs_lines_counted(stack->top)) {
        add_to_gap(stack, KIND_LINE);
        if (stack->untimed_events == 0)
            stack->top->function->short_gaps = 0;
    } else if (event != PyTrace_EXCEPTION) {
        *trace_hook_of(PyThreadState_Get()) = NULL;
    }
    return 0;
}

void count_lines(void)
{
    Py_tracefunc *hook = trace_hook_of(PyThreadState_Get());
    if (!*hook)
        *hook = on_line;
}

#endif
