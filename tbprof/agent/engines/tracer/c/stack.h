/* The calls that are running on each thread or greenlet. The inline functions here are the tracer's hot path. */
#pragma once

#include "tree.h" /* first, as it brings Python.h */

#include "clock.h"
#include "pace.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

typedef struct {
    Key key;
    Node *charged; /* takes the time until the next event */
    Node *context; /* the parent of whatever is called next */
    bool counted;  /* `charged` is this call's own node, and this process made the call */
} Call;

typedef struct Stack {
    Call *top, *end, *calls; /* calls[0] stands for the thread itself */
    int64_t last_event;
    int64_t wall_at_cpu_read, cpu_at_cpu_read;
    CpuClock cpu_clock;
    bool parked; /* a greenlet that does not have its thread just now */
    struct Stack *previous, *next;
} Stack;

typedef struct {
    bool running;
    uint64_t thread; /* the id of the thread state that `stack` belongs to */
    Stack *stack;
    PyObject *tag_variable;
    PyObject *find_role;
    int32_t default_tag, own_tag;
    uint32_t entries;
    Stack *all_stacks;
    int64_t stopped_at;
} Tracer;

extern Tracer tracer;

/* NULL once the tracer has stopped. */
Stack *stack_of_thread(void);
/* Give the thread the stack in `capsule`, or a new one for None, and return the capsule of the one it had. */
PyObject *stack_swap(PyObject *capsule);
void stack_restart_clocks(Stack *stack);
/* Split the time since the last event into cpu and waiting. Returns the moment from which to count next. */
int64_t stack_read_cpu(Stack *stack, int64_t now);
bool stack_grow(Stack *stack);
void stack_find_callee(Stack *stack, Call *call, int32_t tag, PyObject *callable, bool resumed);
Call *stack_find_call(Stack *stack, Key key);

static inline Stack *current_stack(void)
{
    return likely(PyThreadState_Get()->id == tracer.thread) ? tracer.stack : stack_of_thread();
}

static inline void charge(Stack *stack)
{
    int64_t now = clock_ticks(), gap = now - stack->last_event;
    stack->top->charged->wall += gap;
    stack->last_event = unlikely(gap > longest_busy_gap) ? stack_read_cpu(stack, now) : now;
}

static inline int32_t current_tag(void)
{
    static PyObject *last_object;
    static int32_t last_tag;
    PyObject *object = NULL;
    if (PyContextVar_Get(tracer.tag_variable, tracer.tag_variable, &object) < 0) {
        PyErr_Clear();
        return tracer.default_tag;
    }
    /* The variable stands in as its own default, and is kept alive, as each value is by the context. */
    Py_DECREF(object);
    if (object == tracer.tag_variable)
        return tracer.default_tag;
    if (unlikely(object != last_object)) {
        Py_XSETREF(last_object, Py_NewRef(object));
        last_tag = PyLong_CheckExact(object) ? (int32_t)PyLong_AsUnsignedLongMask(object) : 0;
    }
    return last_tag;
}

static inline void enter(Stack *stack, Key key, PyObject *callable, bool resumed)
{
    charge(stack);
    if (unlikely(++tracer.entries % ENTRIES_PER_PACE_SAMPLE == 0)) {
        pace_sample();
        stack->last_event = clock_ticks();
    }
    if (unlikely(stack->top + 1 == stack->end) && !stack_grow(stack))
        return;
    int32_t tag = current_tag();
    Node *parent = stack->top->context, *node = parent->recent_callee;
    Call *call = ++stack->top;
    call->key = key;
    if (node->key != key)
        node = parent->next_recent_callee;
    if (likely(node->key == key && node->tag == tag)) {
        call->charged = call->context = node;
        call->counted = true;
        ++*(resumed ? &node->resumptions : &node->calls);
    } else {
        stack_find_callee(stack, call, tag, callable, resumed);
    }
}

/* Returns the call that ended, or NULL if it began before tracing did. */
static inline const Call *leave_python(Stack *stack, PyCodeObject *code)
{
    Call *call = likely(stack->top->key == (Key)code) ? stack->top : stack_find_call(stack, (Key)code);
    if (unlikely(!call))
        return NULL;
    charge(stack);
    stack->top = call - 1;
    return call;
}

/* Classes and other callables report their end too. They were never entered, so a Python call is on top then. */
static inline void leave_builtin(Stack *stack)
{
    if (KEY_IS_BUILTIN(stack->top->key)) {
        charge(stack);
        stack->top--;
    }
}
