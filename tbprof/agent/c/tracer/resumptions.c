#include "tracer/resumptions.h"

#include "recorder/awaits.h"
#include "tracer/sites.h"

static bool is_other_work(PyObject *value)
{
    const char *type = Py_TYPE(value)->tp_name;
    return strcmp(type, "_asyncio.Task") == 0 || strcmp(type, "_GatheringFuture") == 0;
}

/* For the call on top, which is about to be popped. */
static void begin_wait(Stack *stack, const void *frame, PyObject *value)
{
    const Call *call = stack->top;
    await_forget(frame);
    Node *node = stack_node(stack);
    if (!has_own_node(call))
        return;
    Rank rank = call->function->flags & IS_COORDINATOR || !value || is_other_work(value) ? AWAITS_OTHERS : AWAITS;
    OpenWait wait = {.node = node, .since = stack->lane.timed_until, .rank = rank};
    if (await_begin((Await){wait, frame, call->code, call->account, .inner = await_of(stack->just_suspended)}))
        stack->just_suspended = frame;
}

void leave_passed_frames(Stack *stack)
{
    while (stack->top->passed_frame) {
        if (stack->top->function->flags & IS_COROUTINE)
            begin_wait(stack, stack->top->passed_frame, NULL);
        pop(stack);
    }
    resume_clock(stack);
}

void suspend(Stack *stack, PyCodeObject *code, const PyFrameObject *frame, PyObject *value)
{
    if (!reach_python(stack, code))
        return;
    /* An asynchronous generator that hands over a value is not waiting for anything. */
    if (stack->top->visible && strcmp(Py_TYPE(value)->tp_name, "async_generator_wrapped_value") != 0)
        begin_wait(stack, frame, value);
    pop(stack);
    leave_passed_frames(stack);
}

static void pass(Stack *stack, Function *function, const PyCodeObject *code, const void *frame, Label label)
{
    if (push(stack, function, code, KIND_RESUMPTION, label)) {
        stack->top->passed_frame = frame;
        stack->top->counted = false;
    }
}

/* throw() and close() go straight to the innermost coroutine. Those that await it are still suspended then. */
static void pass_awaiting(Stack *stack, Await *innermost)
{
    Await *await = innermost;
    while (await->outer)
        await = await->outer;
    while (await != innermost) {
        Await *inner = await->inner;
        Label label = await->account ? label_of_account(await->account) : label_on(stack);
        pass(stack, await->wait.node->function, await->code, await->frame, label);
        await_end(await, stack->lane.timed_until);
        await = inner;
    }
}

/* The same for `yield from`, where only the frames tell. `frame` is the one that is being thrown into, or passed. */
static void pass_delegating(Stack *stack, PyFrameObject *frame)
{
    const Call *caller = stack->top;
    while (!caller->code && caller > stack->calls)
        caller--;
    int collecting = PyGC_Disable();
    PyFrameObject *outer = PyFrame_GetBack(frame);
    if (collecting)
        PyGC_Enable();
    if (!outer)
        return;
    PyCodeObject *code = PyFrame_GetCode(outer);
    Function *function = (code->co_flags & (CO_GENERATOR | CO_ASYNC)) == CO_GENERATOR ? known_function(code) : NULL;
    if (function && code != caller->code && !Py_EnterRecursiveCall("")) {
        pass_delegating(stack, outer);
        Py_LeaveRecursiveCall();
        pass(stack, function, code, outer, label_on(stack));
    }
    PyErr_Clear();
    Py_DECREF(code);
    Py_DECREF(outer);
}

void resume(Stack *stack, PyCodeObject *code, PyFrameObject *frame)
{
    charge(stack, costs.outside[KIND_RESUMPTION]);
    Function *function = known_function(code);
    if (!function)
        function = meet_code(stack, code);
    Await *await = function->flags & IS_COROUTINE ? await_of(frame) : NULL;
    /* Only throw() resumes it before its caller. A wait that is cancelled ends last, though nobody waited for it. */
    if (await && await->outer)
        await->wait.rank = AWAITS_OTHERS;
    if (await)
        pass_awaiting(stack, await);
    else if (frame && function->flags & IS_GENERATOR)
        pass_delegating(stack, frame);
    bool pushed = push(stack, function, code, KIND_RESUMPTION, label_on(stack));
    if (!await)
        return;
    if (pushed && await->innermost) {
        stack_node(stack);
        sites_note(stack, stack->lane.timed_until - await->wait.since, true);
    }
    await_end(await, stack->lane.timed_until);
    resume_clock(stack);
}
