#include "tracer/stack.h"

#include "tracer/calls.h"
#include "recorder/gil.h"

#define CAPSULE_NAME "tbprof.stack"
#define FIRST_CAPACITY 32

Tracer tracer;

static void free_stack(PyObject *capsule)
{
    Stack *stack = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    while (stack->top > stack->calls)
        pop(stack);
    if (stack == tracer.stack)
        tracer.thread = 0;
    if (stack == feed.stack)
        feed.stack = NULL;
    gil_forget_stack(stack);
    if (stack->next)
        stack->next->previous = stack->previous;
    *(stack->previous ? &stack->previous->next : &tracer.all_stacks) = stack->next;
    PyMem_RawFree(stack->calls);
    PyMem_RawFree(stack);
}

static PyObject *new_stack(Node *root)
{
    Stack *stack = allocate(sizeof(Stack));
    Call *calls = allocate(FIRST_CAPACITY * sizeof(Call));
    PyObject *capsule = root && stack && calls ? PyCapsule_New(stack, CAPSULE_NAME, free_stack) : PyErr_NoMemory();
    if (!capsule) {
        PyMem_RawFree(stack);
        PyMem_RawFree(calls);
        return NULL;
    }
    calls[0] = (Call){.charged = &sink, .context = root};
    *stack = (Stack){.top = calls, .calls = calls, .end = calls + FIRST_CAPACITY, .next = tracer.all_stacks};
    stack->role = root->role;
    stack->thread = PyThreadState_Get();
    if (stack->next)
        stack->next->previous = stack;
    tracer.all_stacks = stack;
    return capsule;
}

static Stack *make_current(PyObject *capsule)
{
    tracer.thread = PyThreadState_Get()->id;
    return tracer.stack = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
}

static PyObject *new_thread_stack(void)
{
    PyObject *role = PyObject_CallNoArgs(tracer.find_role);
    PyObject *capsule = role ? new_stack(tree_root(role)) : NULL;
    Py_XDECREF(role);
    if (capsule) {
        Stack *stack = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
        gil_note_thread(stack);
        gil_take_waits(stack, 0, 0);
        restart_clocks(stack);
    }
    return capsule;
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

PyObject *stack_swap(PyObject *capsule, bool to_child)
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
        Stack *stack = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
        /* The thread's frames are the new greenlet's already, and say nothing of the old one's lines. */
        tracer.thread = 0;
        catch_up(old);
        /* A child is its parent's callee. One that goes back to a coroutine waits as long as that awaits. */
        old->covered = to_child || stack->step.running;
        old->parked = true;
        gil_note_thread(make_current(capsule));
        if (stack->parked)
            catch_up(stack);
        stack->parked = false;
        /* The cpu clock is the thread's, so its last reading passes from one greenlet to the next. */
        stack->last_event = stack->last_wait = clock_ticks();
        stack->clock_at_last_wait = stack->clock;
        stack->wall_at_cpu_read = old->wall_at_cpu_read;
        stack->cpu_at_cpu_read = old->cpu_at_cpu_read;
        stack->cpu_clock = old->cpu_clock;
    }
    Py_DECREF(capsule);
    return old_capsule;
}

bool stack_grow(Stack *stack)
{
    size_t depth = (size_t)(stack->top - stack->calls), capacity = (size_t)(stack->end - stack->calls);
    Call *calls = enlarge(stack->calls, &capacity, sizeof(Call));
    if (!calls)
        return false;
    stack->calls = calls;
    stack->top = calls + depth;
    stack->end = calls + capacity;
    return true;
}

void stack_place(Call *call)
{
    const Call *caller = call - 1;
    Node *parent = caller->context;
    Node *node = call->visible && parent != &sink ? tree_find(parent, call->function, call->tag) : NULL;
    if (node) {
        call->charged = call->context = node;
        parent->next_recent_callee = parent->recent_callee;
        parent->recent_callee = node;
    } else if (!call->visible) {
        call->charged = &sink;
        call->context = parent;
    } else {
        /* The tree is full. The time of this call and all below it goes to the last caller that fitted. */
        call->charged = caller->charged;
        call->context = &sink;
    }
}

Node *stack_node(Stack *stack)
{
    Call *call = stack->top;
    while (!call->charged)
        call--;
    while (call < stack->top)
        stack_place(++call);
    return call->charged;
}

static bool is_relabelled(const Call *call, const Account *account, int32_t old)
{
    return call->tag == old && (!account || call->account == account);
}

void stack_relabel(Stack *stack, const Account *account, int32_t old, int32_t new, bool wholly)
{
    Call *lowest = stack->calls + 1;
    while (lowest <= stack->top && !is_relabelled(lowest, account, old))
        lowest++;
    if (lowest > stack->top || old == new)
        return;
    catch_up(stack);
    for (Call *call = stack->top; call >= lowest; call--) {
        bool moves_count = wholly && is_relabelled(call, account, old);
        if (tracer.feeds_yappi && call->visible)
            feed_leave(stack, call->counted && !moves_count);
        call->counted &= moves_count && (tracer.feeds_yappi || has_own_node(call));
        if (call->counted && !tracer.feeds_yappi) {
            call->charged->calls--;
            call->charged->resumptions++;
        }
    }
    for (Call *call = lowest; call <= stack->top; call++) {
        if (is_relabelled(call, account, old))
            call->tag = new;
        call->charged = NULL;
        if (!tracer.feeds_yappi)
            count_in_tree(stack, call);
        else if (call->visible)
            feed_enter(stack, call->function, call->tag);
    }
}
