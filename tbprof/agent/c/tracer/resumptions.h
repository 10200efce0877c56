/* Generators and coroutines as they stop and go on, and the frames that throw() passes without an event. */
#pragma once

#include "tracer/calls.h"

/* `frame` may be NULL for a plain generator that is not being thrown into. */
void resume(Stack *stack, PyCodeObject *code, PyFrameObject *frame);
/* A coroutine has yielded `value`. */
void suspend(Stack *stack, PyCodeObject *code, const PyFrameObject *frame, PyObject *value);
void leave_passed_frames(Stack *stack);

static inline void leave_python(Stack *stack, const PyCodeObject *code)
{
    if (!reach_python(stack, code))
        return;
    pop(stack);
    if (unlikely(stack->top->passed_frame))
        leave_passed_frames(stack);
}
