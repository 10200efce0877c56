/* Python 3.10 and 3.11: tells a long loop that calls nothing from a long step in compiled code.
 *
 * Both are one long gap, but the profile hook slows only the loop. So the lines of a function that has long gaps are
 * counted, through the trace hook. The program cannot see that hook, and one that the program sets always wins. */
#pragma once

#include "tracer/gaps.h"

#if !HAS_MONITORING

/* A function's lines are counted until it has had this many short gaps in a row. */
#define SHORT_GAPS_COUNTED 100

/* Until the running function calls another, returns, or has had enough short gaps. */
void count_lines(void);

/* A call that sets a deadline and checks it has read a clock twice. Its loops would take as long without tracing. */
#define READINGS_FOR_A_DEADLINE 2

static inline bool needs_lines_counted(const Call *call)
{
    return call->function->short_gaps < SHORT_GAPS_COUNTED && call->clock_readings < READINGS_FOR_A_DEADLINE;
}

/* At the end of each event, for the gap that begins. */
static inline void watch_for_loop(Stack *stack)
{
    Call *call = stack->top;
    if (call->code && unlikely(needs_lines_counted(call)) && call->visible && tracer.corrects) {
        call->function->short_gaps++;
        count_lines();
    } else if (call > stack->calls && unlikely(call->function->flags & IS_CLOCK)) {
        call[-1].clock_readings += call[-1].clock_readings < READINGS_FOR_A_DEADLINE;
    }
}

#endif
