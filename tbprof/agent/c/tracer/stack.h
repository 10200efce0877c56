/* The calls that are running on each thread or greenlet. calls.h pushes and pops them, and gaps.h times them. */
#pragma once

#include "recorder/lanes.h"
#include "tracer/cost.h"

typedef struct {
    const PyCodeObject *code; /* NULL for a builtin. Only ever compared */
    Function *function;
    /* The node that takes its time, and the parent of whatever it calls. NULL until they are needed. */
    Node *charged, *context;
    Account *account; /* a reference of its own where the caller has another */
    int32_t tag;
    uint8_t kind;
    bool visible : 1;     /* it is the program's, and not the profiler's */
    bool counted : 1;     /* this is where the call is counted, and not a later stretch of it */
    bool inherited : 1;   /* from the process that forked this one */
    bool begins_step : 1; /* the outermost coroutine */
    uint8_t clock_readings;   /* that it has made itself, as far as loops.h counts them */
    const void *passed_frame; /* of a generator that throw() goes through without the interpreter reporting it */
} Call;

typedef struct {
    Lane lane;               /* its `timed_until` is the moment of the last event */
    Call *top, *end, *calls; /* calls[0] stands for the thread itself */
    EmptyCall due;           /* for the next gap: events that read no clock, and what the last gap was too short for */
    int32_t untimed_events;  /* how many of those events there were */
    int64_t fed;             /* how much of the lane's clock yappi has had */
    const void *just_suspended; /* the frame of the coroutine that the last event suspended */

    int64_t wall_at_cpu_read, cpu_at_cpu_read;
    long switches_seen;
    CpuClock cpu_clock;
    int64_t last_wait, clock_at_last_wait;
    Switches switches_at_last_wait;
} Stack;

typedef struct {
    bool running;
    bool feeds_yappi; /* then the tree only has samples, long gaps and awaits */
    bool feeds_cpu_only;
    bool corrects;
    uint64_t thread; /* the id of the thread state that `stack` belongs to */
    Stack *stack;
    Stack *fed_stack; /* whose calls are on yappi's stack */
    int64_t until_sample;      /* in the program's time */
    int64_t until_cost_sample; /* in the time that tracing added */
    PyObject *find_role;
    uint64_t only_thread; /* if not 0, other threads are not traced. Calibration needs that */
} Tracer;

extern Tracer tracer;

#define FOR_EACH_STACK(stack) for (Stack *stack = (Stack *)recorder.lanes; stack; stack = (Stack *)stack->lane.next)

bool stack_grow(Stack *stack);
/* Find the call's nodes. Its caller's must be known. */
void stack_place(Call *call);
/* The node of the call on top. */
Node *stack_node(Stack *stack);

static inline bool is_current(const Stack *stack)
{
    return stack == tracer.stack && id_of_this_thread() == tracer.thread;
}
