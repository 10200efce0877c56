/* The calls that are running on each thread or greenlet. calls.h pushes and pops them, and gaps.h times them. */
#pragma once

#include "recorder/tree.h" /* first, as it brings Python.h */

#include "common/clock.h"

typedef struct Account Account;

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
    const void *passed_frame; /* of a generator that throw() goes through without the interpreter reporting it */
} Call;

typedef struct Stack {
    Call *top, *end, *calls; /* calls[0] stands for the thread itself */
    int64_t last_event;
    int64_t clock; /* the program's time on this stack so far, without the cost of tracing */
    int64_t debt;  /* cost that the last gap was too short to give up */
    int64_t fed;   /* how much of `clock` yappi has had */
    const void *just_suspended; /* the frame of the coroutine that the last event suspended */

    int64_t wall_at_cpu_read, cpu_at_cpu_read;
    long switches_seen;
    CpuClock cpu_clock;
    int64_t last_wait, clock_at_last_wait;
    Switches switches_at_last_wait;
    int64_t clock_at_collection;

    struct { /* of an event loop's: a coroutine running from one await to the next */
        bool running;
        int64_t clock, lead;
        int64_t lag; /* how far the stack's clock was behind the real one, when the step began */
        Node *node;
    } step;
    struct { /* its work for one account, since the last long gap */
        Account *account;
        int64_t began, clock;
        struct Stack *previous, *next;
    } run;

    bool parked;  /* a greenlet that does not have its thread just now */
    bool covered; /* and whose time away is counted in the greenlet that has */
    uint16_t role;
    const PyThreadState *thread;
    struct Stack *previous, *next;
} Stack;

typedef struct {
    bool running;
    bool feeds_yappi; /* then the tree only has samples, long gaps and awaits */
    bool corrects;
    int32_t default_tag, profiler_tag;
    uint64_t thread; /* the id of the thread state that `stack` belongs to */
    Stack *stack;
    PyObject *label_variable;
    int64_t until_sample;
    PyObject *find_role;
    Stack *all_stacks;
    int32_t startup_tag;
    int64_t ready_at, stopped_at;
} Tracer;

extern Tracer tracer;

/* NULL once the tracer has stopped. */
Stack *stack_of_thread(void);
/* Give the thread the stack in `capsule`, or a new one for None, and return the capsule of the one it had. */
PyObject *stack_swap(PyObject *capsule, bool to_child);
bool stack_grow(Stack *stack);
/* Find the call's nodes. Its caller's must be known. */
void stack_place(Call *call);
/* The node of the call on top. */
Node *stack_node(Stack *stack);
/* Calls with tag `old` go on under `new`: all of them, or those for one account. `wholly` takes their counts along. */
void stack_relabel(Stack *stack, const Account *account, int32_t old, int32_t new, bool wholly);

static inline Stack *current_stack(void)
{
    return likely(PyThreadState_Get()->id == tracer.thread) ? tracer.stack : stack_of_thread();
}

static inline bool is_current(const Stack *stack)
{
    return stack == tracer.stack && PyThreadState_Get()->id == tracer.thread;
}
