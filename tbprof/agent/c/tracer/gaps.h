/* Charges the time between two events to the call on top, less what tracing added to it. */
#pragma once

#include "recorder/record.h"
#include "tracer/cost.h"
#include "tracer/stack.h"

void restart_clocks(Stack *stack);
/* Leave out the time since the last event, which was the tracer's own. */
void resume_clock(Stack *stack);
/* Charge any stack, also another thread's or a parked one, up to now. */
void catch_up(Stack *stack);
void charge_long_gap(Stack *stack, int64_t now, int64_t cost);
void take_sample(Stack *stack);
void start_sampling(int64_t nanoseconds);

static inline int64_t without_cost(Stack *stack, int64_t busy, int64_t cost)
{
    /* The clock is too coarse to time one gap. Carrying the shortfall over keeps sums right, and no time negative. */
    int64_t spent = busy - cost - stack->debt;
    stack->debt = clamp(-spent, 0, longest_busy_gap / 32);
    spent = spent < 0 ? 0 : spent;
    if (!HAS_MONITORING && stack->top->code)
        spent -= (spent < costs.bytecode_reach ? spent : costs.bytecode_reach) * costs.bytecode_share >> 10;
    return spent;
}

/* `cost` is that of the event that ends the gap. */
static inline void charge(Stack *stack, int64_t cost)
{
    int64_t now = clock_ticks(), gap = now - stack->lane.timed_until;
    if (unlikely(gap > longest_busy_gap)) {
        charge_long_gap(stack, now, cost);
        return;
    }
    stack->lane.timed_until = now;
    if (!stack->top->visible)
        return;
    int64_t spent = without_cost(stack, gap, cost);
    record_brief_work(&stack->lane, spent);
    if (!tracer.feeds_yappi)
        stack->top->charged->times.wall += spent;
    if (unlikely((tracer.until_sample -= spent) < 0))
        take_sample(stack);
}
