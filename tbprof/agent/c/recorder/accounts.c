#include "recorder/accounts.h"

#include "tracer/awaits.h"
#include "recorder/kept.h"

#define MOST_SPANS 2048

void account_add_span(Account *account, const Span *span)
{
    if (span->end <= span->start)
        return;
    Span *spans = account->spans;
    if (account->span_count < account->span_capacity || (spans = enlarge(spans, &account->span_capacity, sizeof(Span)))) {
        account->spans = spans;
        spans[account->span_count++] = *span;
    }
}

static int by_node(const void *first, const void *second)
{
    const Node *a = ((const Part *)first)->node, *b = ((const Part *)second)->node;
    return (a > b) - (a < b);
}

void account_merge_parts(Account *account)
{
    Part *parts = account->parts;
    size_t merged = 0;
    if (account->part_count > 1)
        qsort(parts, account->part_count, sizeof(Part), by_node);
    for (size_t index = 0; index < account->part_count; index++) {
        if (merged && parts[merged - 1].node == parts[index].node)
            add_times(&parts[merged - 1].times, &parts[index].times);
        else
            parts[merged++] = parts[index];
    }
    account->part_count = merged;
}

void account_add_part(Account *account, Node *node, const Times *times)
{
    if (account->part_count == account->part_capacity) {
        account_merge_parts(account);
        Part *parts = account->parts;
        if (2 * account->part_count >= account->part_capacity)
            parts = enlarge(parts, &account->part_capacity, sizeof(Part));
        if (!parts)
            return;
        account->parts = parts;
    }
    account->parts[account->part_count++] = (Part){node, *times};
}

void account_begin_run(Stack *stack, int64_t now)
{
    stack->run.began = now;
    stack->run.clock = stack->clock;
}

void account_end_run(Stack *stack, int64_t now)
{
    Span run = {.start = stack->run.began, .end = now, .began = stack->run.began, .rank = BLOCKED};
    run.busy = now - run.start;
    run.work = stack->clock - stack->run.clock;
    account_add_span(stack->run.account, &run);
}

void account_switch(Stack *stack, Account *account)
{
    Account *old = stack->run.account;
    if (old) {
        account_end_run(stack, stack->last_event);
        if (stack->run.next)
            stack->run.next->run.previous = stack->run.previous;
        *(stack->run.previous ? &stack->run.previous->run.next : &old->runs) = stack->run.next;
    }
    stack->run.account = account && !account->ended_at ? account : NULL;
    if (stack->run.account) {
        stack->run.previous = NULL;
        if ((stack->run.next = account->runs))
            stack->run.next->run.previous = stack;
        account->runs = stack;
        account_begin_run(stack, stack->last_event);
    }
    if (old)
        account_settle_if_full(old);
}

static int64_t part_of(int64_t ticks, double share)
{
    return clamp((int64_t)((double)ticks * share + 0.5), 0, ticks);
}

static void book(Account *account, const Span *span)
{
    int64_t work = part_of(span->work, span->work_share), wait = part_of(span->wait, span->wait_share);
    account->work += work;
    account->wait += wait;
    if (!span->node)
        return;
    Times times = {.overlap = span->work + span->wait - work - wait, .gil = part_of(span->gil, span->wait_share)};
    times.core = part_of(span->core, span->wait_share);
    add_times(&span->node->times, &times);
    times.wall = span->awaits ? 0 : span->work + span->wait;
    *(span->awaits ? &times.awaiting : &times.waited) = span->wait;
    account_add_part(account, span->node, &times);
}

static void settle(Account *account)
{
    account->settling = true;
    for (Stack *stack = account->runs; stack && tracer.running; stack = stack->run.next)
        catch_up(stack);
    int64_t now = tracer.running ? clock_ticks() : tracer.stopped_at;
    for (Stack *stack = account->runs; stack; stack = stack->run.next) {
        account_end_run(stack, stack->last_event);
        account_begin_run(stack, stack->last_event);
    }
    awaits_catch_up(account, now);
    account->wait += share_out(account->spans, account->span_count, account->settled_until, now);
    for (size_t index = 0; index < account->span_count; index++)
        book(account, &account->spans[index]);
    account->span_count = 0;
    account->settled_until = now;
    account->settling = false;
}

void account_settle_if_full(Account *account)
{
    if (unlikely(account->span_count > MOST_SPANS + 4 * account->open_waits) && !account->settling)
        settle(account);
}

static void free_arrays(Account *account)
{
    PyMem_RawFree(account->spans);
    PyMem_RawFree(account->parts);
    account->spans = NULL;
    account->parts = NULL;
    account->span_count = account->span_capacity = account->part_count = account->part_capacity = 0;
}

static void free_account(PyObject *account)
{
    free_arrays((Account *)account);
    PyObject_Free(account);
}

PyTypeObject AccountType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "tbprof.agent._tracer.Account",
    .tp_basicsize = sizeof(Account),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_dealloc = free_account,
};

PyObject *begin_account(PyObject *Py_UNUSED(module), PyObject *tag)
{
    long number = PyLong_AsLong(tag);
    if (number == -1 && PyErr_Occurred())
        return NULL;
    if (number == tracer.profiler_tag || !tracer.running)
        return Py_NewRef(tag);
    Account *account = (Account *)PyType_GenericAlloc(&AccountType, 0);
    if (account) {
        account->tag = (int32_t)number;
        account->settled_until = clock_ticks();
    }
    return (PyObject *)account;
}

PyObject *rename_account(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *label;
    int tag;
    if (!PyArg_ParseTuple(args, "Oi", &label, &tag))
        return NULL;
    if (!Py_IS_TYPE(label, &AccountType))
        return PyLong_FromLong(tag);
    Account *account = (Account *)label;
    for (Stack *stack = account->runs; stack && tracer.running; stack = stack->run.next)
        stack_relabel(stack, account, account->tag, tag, true);
    account->tag = tag;
    return Py_NewRef(label);
}

PyObject *end_account(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *label;
    long long start, duration;
    if (!PyArg_ParseTuple(args, "OLL", &label, &start, &duration))
        return NULL;
    Account *account = (Account *)label;
    if (!Py_IS_TYPE(label, &AccountType) || account->ended_at)
        return PyTuple_New(0);
    Stack *mine = current_stack();
    settle(account);
    account->ended_at = account->settled_until;
    while (account->runs) {
        Stack *stack = account->runs;
        account_switch(stack, NULL);
        /* The calls that end the unit are about to return. Others may go on for ever. */
        if (stack != mine && tracer.running)
            stack_relabel(stack, account, account->tag, tracer.default_tag, false);
    }
    account_merge_parts(account);
    Times sum = {0};
    for (size_t index = 0; index < account->part_count; index++)
        add_times(&sum, &account->parts[index].times);
    long long work = clamp(to_nanoseconds(account->work), 0, duration);
    long long wait = clamp(to_nanoseconds(account->wait), 0, duration - work);
    kept_offer(account, start, duration, work + wait);
    free_arrays(account);
    return Py_BuildValue("LLLLL", work, wait, duration - work - wait, (long long)clamp(to_nanoseconds(sum.gil), 0, wait),
                         (long long)clamp(to_nanoseconds(sum.gc), 0, work + wait));
}
