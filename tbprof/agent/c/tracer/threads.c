#include "tracer/threads.h"

#include "recorder/gil.h"
#include "tracer/calls.h"

#define CAPSULE_NAME "tbprof.stack"
#define FIRST_CAPACITY 32

static Stack *stack_in(PyObject *capsule)
{
    return PyCapsule_GetPointer(capsule, CAPSULE_NAME);
}

static void retire(Stack *stack)
{
    while (stack->top > stack->calls)
        pop(stack);
    if (stack == tracer.stack)
        tracer.thread = 0;
    if (stack == tracer.fed_stack)
        tracer.fed_stack = NULL;
    record_lane_end(&stack->lane);
    stack->calls[0].context = NULL;
}

static bool is_retired(const Stack *stack)
{
    return !stack->calls[0].context;
}

void stacks_retire(void)
{
    while (recorder.lanes)
        retire((Stack *)recorder.lanes);
}

static void free_stack(PyObject *capsule)
{
    Stack *stack = stack_in(capsule);
    if (!is_retired(stack))
        retire(stack);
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
    *stack = (Stack){.top = calls, .calls = calls, .end = calls + FIRST_CAPACITY};
    lane_add(&stack->lane, root->role);
    return capsule;
}

static Stack *make_current(PyObject *capsule)
{
    tracer.thread = id_of_this_thread();
    return tracer.stack = stack_in(capsule);
}

static bool traces_this_thread(void)
{
    return tracer.running && (!tracer.only_thread || tracer.only_thread == id_of_this_thread());
}

static PyObject *new_thread_stack(void)
{
    PyObject *role = PyObject_CallNoArgs(tracer.find_role);
    /* Finding the role runs Python, which lets another thread stop the tracer. */
    PyObject *capsule = role && traces_this_thread() ? new_stack(tree_root(role)) : NULL;
    Py_XDECREF(role);
    if (capsule) {
        Stack *stack = stack_in(capsule);
        gil_note_thread(&stack->lane);
        gil_take_waits(&stack->lane, 0, 0);
        restart_clocks(stack);
    }
    return capsule;
}

/* The thread state's dictionary owns the stack, so that it is freed with its thread, under the GIL. */
Stack *stack_of_thread(bool may_make_one)
{
    PyObject *owner = traces_this_thread() ? PyThreadState_GetDict() : NULL;
    if (!owner)
        return NULL;
    PyObject *capsule = PyDict_GetItem(owner, tracer.find_role);
    if (!capsule || is_retired(stack_in(capsule))) {
        if (!may_make_one)
            return NULL;
        capsule = new_thread_stack();
        bool kept = capsule && PyDict_SetItem(owner, tracer.find_role, capsule) == 0;
        Py_XDECREF(capsule);
        if (!kept) {
            PyErr_Clear();
            return NULL;
        }
    }
    return make_current(capsule);
}

static void park(Stack *stack, const Stack *next, bool to_child)
{
    /* The thread's frames are the new greenlet's already, and say nothing of the old one's lines. */
    tracer.thread = 0;
    catch_up(stack);
    if (stack->lane.step.until_parked)
        step_end(&stack->lane);
    /* A child is its parent's callee. One that goes back to a coroutine waits as long as that awaits. */
    stack->lane.covered = to_child || next->lane.step.running;
    stack->lane.parked = true;
}

static void unpark(Stack *stack, const Stack *previous)
{
    gil_note_thread(&stack->lane);
    if (stack->lane.parked)
        catch_up(stack);
    stack->lane.parked = false;
    stack->lane.timed_until = stack->last_wait = clock_ticks();
    stack->clock_at_last_wait = stack->lane.clock;
    /* The cpu clock is the thread's, so its last reading passes from one greenlet to the next. */
    stack->wall_at_cpu_read = previous->wall_at_cpu_read;
    stack->cpu_at_cpu_read = previous->cpu_at_cpu_read;
    stack->cpu_clock = previous->cpu_clock;
}

PyObject *stack_swap(PyObject *capsule, bool to_child)
{
    Stack *old = current_stack();
    if (!old)
        Py_RETURN_NONE;
    bool is_known = PyCapsule_IsValid(capsule, CAPSULE_NAME) && !is_retired(stack_in(capsule));
    capsule = is_known ? Py_NewRef(capsule) : new_stack(old->calls[0].context);
    if (!capsule)
        return NULL;
    PyObject *owner = PyThreadState_GetDict(), *old_capsule = Py_XNewRef(PyDict_GetItem(owner, tracer.find_role));
    if (PyDict_SetItem(owner, tracer.find_role, capsule) < 0) {
        Py_CLEAR(old_capsule);
    } else {
        park(old, stack_in(capsule), to_child);
        unpark(make_current(capsule), old);
    }
    Py_DECREF(capsule);
    return old_capsule;
}
