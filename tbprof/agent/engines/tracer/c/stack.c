#include "stack.h"

#define CAPSULE_NAME "tbprof.stack"
#define FIRST_CAPACITY 64

Tracer tracer;

static void free_stack(PyObject *capsule)
{
    Stack *stack = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (stack == tracer.stack)
        tracer.thread = 0;
    if (stack->next)
        stack->next->previous = stack->previous;
    *(stack->previous ? &stack->previous->next : &tracer.all_stacks) = stack->next;
    PyMem_RawFree(stack->calls);
    PyMem_RawFree(stack);
}

void stack_restart_clocks(Stack *stack)
{
    stack->cpu_clock = cpu_clock_of_this_thread();
    stack->wall_at_cpu_read = clock_ticks();
    stack->cpu_at_cpu_read = cpu_clock_read(stack->cpu_clock);
    stack->last_event = clock_ticks();
}

static PyObject *new_stack(Node *root)
{
    Stack *stack = PyMem_RawCalloc(1, sizeof(Stack));
    Call *calls = PyMem_RawMalloc(FIRST_CAPACITY * sizeof(Call));
    PyObject *capsule = root && stack && calls ? PyCapsule_New(stack, CAPSULE_NAME, free_stack) : PyErr_NoMemory();
    if (!capsule) {
        PyMem_RawFree(stack);
        PyMem_RawFree(calls);
        return NULL;
    }
    calls[0] = (Call){.charged = &sink, .context = root};
    *stack = (Stack){.top = calls, .calls = calls, .end = calls + FIRST_CAPACITY, .next = tracer.all_stacks};
    if (stack->next)
        stack->next->previous = stack;
    tracer.all_stacks = stack;
    stack_restart_clocks(stack);
    return capsule;
}

static PyObject *new_thread_stack(void)
{
    PyObject *role = PyObject_CallNoArgs(tracer.find_role);
    if (!role)
        return NULL;
    /* Roots are found by the role's address. */
    PyUnicode_InternInPlace(&role);
    Node *root = tree_root(role);
    Py_DECREF(role);
    return new_stack(root);
}

static Stack *make_current(PyObject *capsule)
{
    tracer.thread = PyThreadState_Get()->id;
    return tracer.stack = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
}

/* The thread state's dictionary owns the stack, so that it is freed with its thread, under the GIL. */
Stack *stack_of_thread(void)
{
    PyObject *owner = tracer.running ? PyThreadState_GetDict() : NULL;
    if (!owner)
        return NULL;
    PyObject *capsule = PyDict_GetItem(owner, tracer.find_role);
    if (!capsule) {
        capsule = new_thread_stack();
        bool kept = capsule && PyDict_SetItem(owner, tracer.find_role, capsule) == 0;
        Py_XDECREF(capsule);
        if (!kept) {
            PyErr_Clear();
            return NULL;
        }
    }
    /* Finding the role runs Python, which lets another thread stop the tracer. */
    return tracer.running ? make_current(capsule) : NULL;
}

PyObject *stack_swap(PyObject *capsule)
{
    Stack *old = current_stack();
    if (!old)
        Py_RETURN_NONE;
    capsule = PyCapsule_IsValid(capsule, CAPSULE_NAME) ? Py_NewRef(capsule) : new_stack(old->calls[0].context);
    if (!capsule)
        return NULL;
    PyObject *owner = PyThreadState_GetDict(), *old_capsule = Py_XNewRef(PyDict_GetItem(owner, tracer.find_role));
    if (PyDict_SetItem(owner, tracer.find_role, capsule) < 0) {
        Py_CLEAR(old_capsule);
    } else {
        charge(old);
        old->parked = true;
        Stack *stack = make_current(capsule);
        if (stack->parked) {
            int64_t away = old->last_event - stack->last_event;
            stack->top->charged->wall += away;
            stack->top->charged->waited += away;
            stack->parked = false;
        }
        /* The cpu clock is the thread's, so its last reading passes from one greenlet to the next. */
        stack->last_event = old->last_event;
        stack->wall_at_cpu_read = old->wall_at_cpu_read;
        stack->cpu_at_cpu_read = old->cpu_at_cpu_read;
        stack->cpu_clock = old->cpu_clock;
    }
    Py_DECREF(capsule);
    return old_capsule;
}

int64_t stack_read_cpu(Stack *stack, int64_t now)
{
    int64_t gap = now - stack->last_event, waited = gap;
    int64_t cpu = stack->parked ? -1 : cpu_clock_read(stack->cpu_clock);
    if (cpu >= 0) {
        /* Every gap since the last reading was too short for a wait, so all the missing cpu time is in this one. */
        waited = now - stack->wall_at_cpu_read - (int64_t)((double)(cpu - stack->cpu_at_cpu_read) / nanoseconds_per_tick);
        stack->wall_at_cpu_read = now;
        stack->cpu_at_cpu_read = cpu;
    }
    stack->top->charged->waited += waited < 0 ? 0 : waited > gap ? gap : waited;
    /* The system call is the tracer's cost, and nobody's to be charged with. */
    return clock_ticks();
}

bool stack_grow(Stack *stack)
{
    size_t depth = (size_t)(stack->top - stack->calls), capacity = 2 * (size_t)(stack->end - stack->calls);
    Call *calls = PyMem_RawRealloc(stack->calls, capacity * sizeof(Call));
    if (!calls)
        return false;
    stack->calls = calls;
    stack->top = calls + depth;
    stack->end = calls + capacity;
    return true;
}

void stack_find_callee(Stack *stack, Call *call, int32_t tag, PyObject *callable, bool resumed)
{
    const Call *caller = call - 1;
    Node *parent = caller->context;
    call->context = parent;
    call->counted = false;
    if (tag == tracer.own_tag) {
        call->charged = &sink;
        return;
    }
    size_t known = node_count;
    Node *node = parent == &sink ? NULL : tree_find(parent, call->key, tag, callable);
    if (!node) {
        /* The tree is full. This call and all below it are counted, and their time goes to the last caller that fit. */
        call->charged = caller->charged;
        call->context = &sink;
        if (!resumed)
            tree_count_past_cap(stack->calls[0].context, call->key, tag, callable);
        return;
    }
    call->charged = call->context = node;
    call->counted = true;
    ++*(resumed ? &node->resumptions : &node->calls);
    parent->next_recent_callee = parent->recent_callee;
    parent->recent_callee = node;
    /* Making a node costs far more than the calibrated event does. */
    if (node_count != known)
        stack->last_event = clock_ticks();
}

Call *stack_find_call(Stack *stack, Key key)
{
    for (Call *call = stack->top; call > stack->calls; call--)
        if (call->key == key)
            return call;
    return NULL;
}
