#include "tracer/to_yappi.h"

#include "tracer/gaps.h"

void feed_flush(Stack *stack)
{
    feed_replay();
    if (is_current(stack))
        resume_clock(stack);
}

static void pause_all(Stack *stack)
{
    for (const Call *call = stack->top; call > stack->calls; call--)
        if (call->visible)
            feed_leave(stack, false);
}

void feed_select(Stack *stack)
{
    if (tracer.fed_stack)
        pause_all(tracer.fed_stack);
    tracer.fed_stack = stack;
    if (!stack)
        return;
    /* What it has yet to hand over belongs to its top call, so that must wait until all are back. */
    int64_t fed = stack->fed;
    stack->fed = stack->lane.clock;
    for (const Call *call = stack->calls + 1; call <= stack->top; call++)
        if (call->visible)
            feed_enter(stack, call->function, call->tag);
    stack->fed = fed;
    if (is_current(stack))
        resume_clock(stack);
}

void feed_running_calls(Move move)
{
    FOR_EACH_STACK(stack) {
        for (const Call *call = stack->top; call > stack->calls; call--)
            if (call->visible)
                feed_add(stack, call->counted ? move : PAUSE, NULL, 0);
        if (tracer.fed_stack == stack)
            tracer.fed_stack = NULL;
    }
}
