#include "tracer/awaits.h"

#include <frameobject.h>

#include "tracer/sites.h"

/* A suspended coroutine. Its frame and code are only ever compared: one that is abandoned leaves its entry for the
   next frame at that address. */
typedef struct Wait {
    const void *frame;
    const PyCodeObject *code;
    Node *node;
    Account *account; /* a reference */
    int64_t since;
    struct Wait *outer, *inner; /* what awaits it, and what it awaits, while they are suspended with it */
    bool innermost;
    /* For the innermost in an account. */
    Rank rank;
    int64_t accounted_until;
    struct Wait *previous, *next;
} Wait;

static Table waits;

static Wait *wait_of(const void *frame)
{
    return table_get(&waits, (uintptr_t)frame, 0);
}

static bool is_accounted(const Wait *wait)
{
    return wait->innermost && wait->account;
}

static void account_for(Wait *wait, int64_t now)
{
    if (wait->account->ended_at)
        return;
    Span span = {.start = wait->accounted_until, .end = now, .began = wait->since, .rank = wait->rank, .awaits = true};
    span.wait = now - span.start;
    span.node = tree_retag(wait->node, wait->account->tag);
    account_add_span(wait->account, &span);
    wait->accounted_until = now;
}

static void forget(Wait *wait)
{
    if (wait->outer)
        wait->outer->inner = NULL;
    if (wait->inner)
        wait->inner->outer = NULL;
    if (is_accounted(wait)) {
        if (wait->next)
            wait->next->previous = wait->previous;
        *(wait->previous ? &wait->previous->next : &wait->account->waits) = wait->next;
        wait->account->open_waits--;
    }
    Py_XDECREF(wait->account);
    table_remove(&waits, (uintptr_t)wait->frame, 0);
    PyMem_RawFree(wait);
}

/* A wait that outlasts its unit, or start-up, has the default label from then on. Returns its last node. */
static Node *credit(const Wait *wait, int64_t now)
{
    const Account *account = wait->account;
    Node *node = wait->node;
    int64_t since = wait->since, label_ended = account ? account->ended_at : 0;
    if (account && (!label_ended || label_ended > since))
        node = tree_retag(node, account->tag);
    else if (node->tag == tracer.startup_tag)
        label_ended = tracer.ready_at;
    if (label_ended > since) {
        node->times.awaiting += label_ended - since;
        since = label_ended;
        node = tree_retag(node, tracer.default_tag);
    }
    node->times.awaiting += now - since;
    return node;
}

static void end_wait(Wait *wait, int64_t now)
{
    credit(wait, now);
    if (is_accounted(wait)) {
        account_for(wait, now);
        account_settle_if_full(wait->account);
    }
    forget(wait);
}

static bool is_other_work(PyObject *value)
{
    const char *type = Py_TYPE(value)->tp_name;
    return strcmp(type, "_asyncio.Task") == 0 || strcmp(type, "_GatheringFuture") == 0;
}

/* For the call on top, which is about to be popped. */
static void begin_wait(Stack *stack, const void *frame, PyObject *value)
{
    const Call *call = stack->top;
    Wait *wait = wait_of(frame);
    if (wait)
        forget(wait);
    Node *node = stack_node(stack);
    if (!has_own_node(call) || !(wait = table_get_or_add(&waits, (uintptr_t)frame, 0, sizeof(Wait))))
        return;
    Account *account = call->account;
    Wait *inner = stack->just_suspended == frame ? NULL : wait_of(stack->just_suspended);
    *wait = (Wait){frame, call->code, node, account, stack->last_event, .innermost = !inner};
    Py_XINCREF(account);
    if (inner && !inner->outer) {
        wait->inner = inner;
        inner->outer = wait;
    }
    stack->just_suspended = frame;
    if (is_accounted(wait)) {
        wait->rank = call->function->flags & IS_COORDINATOR || !value || is_other_work(value) ? AWAITS_OTHERS : AWAITS;
        wait->accounted_until = wait->since;
        if ((wait->next = account->waits))
            wait->next->previous = wait;
        account->waits = wait;
        account->open_waits++;
    }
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
static void pass_awaiting(Stack *stack, Wait *innermost)
{
    Wait *wait = innermost;
    while (wait->outer)
        wait = wait->outer;
    while (wait != innermost) {
        Wait *inner = wait->inner;
        Account *account = wait->account;
        Label label = current_label(stack);
        if (account)
            label = (Label){account->ended_at ? tracer.default_tag : account->tag, account};
        pass(stack, wait->node->function, wait->code, wait->frame, label);
        end_wait(wait, stack->last_event);
        wait = inner;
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
        pass(stack, function, code, outer, current_label(stack));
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
    Wait *wait = function->flags & IS_COROUTINE ? wait_of(frame) : NULL;
    if (wait)
        pass_awaiting(stack, wait);
    else if (frame && function->flags & IS_GENERATOR)
        pass_delegating(stack, frame);
    bool pushed = push(stack, function, code, KIND_RESUMPTION, current_label(stack));
    if (!wait)
        return;
    if (pushed && wait->innermost) {
        stack_node(stack);
        sites_note(stack, stack->last_event - wait->since, true);
    }
    end_wait(wait, stack->last_event);
    resume_clock(stack);
}

Node *awaits_cut_short(const PyFrameObject *frame)
{
    Wait *wait = wait_of(frame);
    if (!wait)
        return NULL;
    Node *node = credit(wait, tracer.stopped_at);
    forget(wait);
    return node;
}

void awaits_catch_up(Account *account, int64_t now)
{
    for (Wait *wait = account->waits; wait; wait = wait->next)
        account_for(wait, now);
}

void awaits_reset(void)
{
    int64_t now = clock_ticks();
    FOR_EACH_SLOT(slot, waits) {
        Wait *wait = slot->value;
        wait->since = wait->accounted_until = now;
    }
}
