/* `wall` and `cpu`: passes each stack's calls to yappi/feed.h.
 *
 * yappi sees one stack. When another thread takes over, its calls take the place of those on that stack. */
#pragma once

#include "tracer/stack.h"
#include "yappi/feed.h"

/* Pause the calls that are on yappi's stack, and put those of `stack` there. It may be NULL. */
void feed_select(Stack *stack);
void feed_flush(Stack *stack);
/* Hand over every running call's time so far, and empty yappi's stack. `move` is ADVANCE or, at the end, LEAVE. */
void feed_running_calls(Move move);

static inline void feed_add(Stack *stack, Move move, Function *function, int32_t tag)
{
    if (unlikely(tracer.fed_stack != stack))
        feed_select(stack);
    *feed.next = (Event){function, stack->lane.clock - stack->fed, tag, stack->lane.role, move};
    stack->fed = stack->lane.clock;
    if (unlikely(++feed.next == feed.end))
        feed_flush(stack);
}

/* Before the call is pushed. */
static inline void feed_enter(Stack *stack, Function *function, int32_t tag)
{
    feed_add(stack, ENTER, function, tag);
}

/* Before the call is popped. */
static inline void feed_leave(Stack *stack, bool counted)
{
    feed_add(stack, counted ? LEAVE : PAUSE, NULL, 0);
}
