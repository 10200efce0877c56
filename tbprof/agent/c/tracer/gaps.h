/* Charges the time between two events to the call on top, less what tracing added to it. */
#pragma once

#include "recorder/record.h"
#include "tracer/cost.h"
#include "tracer/stack.h"

#define MOST_UNTIMED_EVENTS 128

void restart_clocks(Stack *stack);
/* Leave out the time since the last event, which was the tracer's own. */
void resume_clock(Stack *stack);
/* Charge any stack, also another thread's or a parked one, up to now. */
void catch_up(Stack *stack);
void charge_long_gap(Stack *stack, int64_t now, EmptyCall call);
void take_sample(Stack *stack);
void take_cost_sample(Stack *stack);
void start_sampling(int64_t nanoseconds);

/* What the gap would have taken untraced: as long as empty calls do, and whatever it took beyond traced empty calls.
   Tracing can be nine tenths of a gap, so taking its cost off with no such floor could leave nothing. */
static inline int64_t without_cost(Stack *stack, int64_t busy, EmptyCall call)
{
    int64_t beyond = busy - call.traced - stack->due.traced, least = call.untraced + stack->due.untraced;
    /* The clock is too coarse to time one gap. Carrying a shortfall over keeps sums right. */
    stack->due = (EmptyCall){clamp(-beyond, 0, longest_busy_gap / 8), 0};
    beyond = beyond < 0 ? 0 : beyond;
    if (!HAS_MONITORING && stack->top->code)
        beyond -= clamp(beyond, 0, costs.gap_reach + stack->untimed_events * costs.line_reach) * costs.bytecode_share >> 10;
    stack->untimed_events = 0;
    int64_t spent = least + beyond < busy ? least + beyond : busy;
    tracer.until_cost_sample -= busy - spent;
    return spent;
}

/* `call` is the side of a call that ends the gap. */
static inline void charge(Stack *stack, EmptyCall call)
{
    int64_t now = clock_ticks(), gap = now - stack->lane.timed_until;
    if (unlikely(gap > longest_busy_gap)) {
        charge_long_gap(stack, now, call);
        return;
    }
    stack->lane.timed_until = now;
    if (!stack->top->visible)
        return;
    int64_t spent = without_cost(stack, gap, call);
    record_brief_work(&stack->lane, spent);
    if (!tracer.feeds_yappi)
        stack->top->charged->times.wall += spent;
    if (unlikely((tracer.until_sample -= spent) < 0))
        take_sample(stack);
    if (unlikely(tracer.until_cost_sample < 0))
        take_cost_sample(stack);
}

/* For an event that neither begins nor ends a call, and so reads no clock. */
static inline void add_to_gap(Stack *stack, Kind kind)
{
    if (!stack->top->visible)
        return;
    stack->due.traced += costs.outside[kind].traced;
    stack->due.untraced += costs.outside[kind].untraced;
    /* A loop of nothing else must not go on at a pace that was read long ago. */
    if (unlikely(++stack->untimed_events == MOST_UNTIMED_EVENTS))
        charge(stack, NO_CALL);
}
