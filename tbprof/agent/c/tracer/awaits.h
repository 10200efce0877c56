/* Generators and coroutines: where each suspended one stopped and since when, and the frames that throw() passes. */
#pragma once

#include "tracer/calls.h"

/* `frame` may be NULL for a plain generator that is not being thrown into. */
void resume(Stack *stack, PyCodeObject *code, PyFrameObject *frame);
/* A coroutine has yielded `value`. */
void suspend(Stack *stack, PyCodeObject *code, const PyFrameObject *frame, PyObject *value);
void leave_passed_frames(Stack *stack);

/* End the frame's wait at the moment that the tracer stopped. Returns its node, or NULL if it is not known to wait. */
Node *awaits_cut_short(const PyFrameObject *frame);
/* Hand the account what its tasks have awaited so far. */
void awaits_catch_up(Account *account, int64_t now);
void awaits_reset(void);

static inline void leave_python(Stack *stack, const PyCodeObject *code)
{
    if (!reach_python(stack, code))
        return;
    pop(stack);
    if (unlikely(stack->top->passed_frame))
        leave_passed_frames(stack);
}
