#include "recorder/accounts.h"

#include "recorder/kept.h"

#define MOST_SPANS 2048

static Account *open_accounts;

void account_add_span(Account *account, const Span *span)
{
    if (span->end <= span->start)
        return;
    Span *spans = account->spans;
    if (account->span_count < account->span_capacity || (spans = enlarge(spans, &account->span_capacity, sizeof(Span)))) {
        account->spans = spans;
        spans[account->span_count] = *span;
        spans[account->span_count++].unfinished = account->settling;
    }
}

void account_begin_run(Lane *lane, int64_t now)
{
    lane->run.began = now;
    lane->run.clock = lane->clock;
}

void account_end_run(Lane *lane, int64_t now)
{
    Span run = {.start = lane->run.began, .end = now, .began = lane->run.began, .rank = BLOCKED};
    run.busy = now - run.start;
    run.work = lane->clock - lane->run.clock;
    account_add_span(lane->run.account, &run);
}

void account_switch(Lane *lane, Account *account)
{
    Account *old = lane->run.account;
    if (old) {
        account_end_run(lane, lane->timed_until);
        if (lane->run.next)
            lane->run.next->run.previous = lane->run.previous;
        *(lane->run.previous ? &lane->run.previous->run.next : &old->runs) = lane->run.next;
    }
    lane->run.account = account && !account->ended_at ? account : NULL;
    if (lane->run.account) {
        Py_INCREF(account);
        lane->run.previous = NULL;
        if ((lane->run.next = account->runs))
            lane->run.next->run.previous = lane;
        account->runs = lane;
        account_begin_run(lane, lane->timed_until);
    }
    if (old) {
        account_settle_if_full(old);
        Py_DECREF(old);
    }
}

void account_open_wait(Account *account, OpenWait *wait)
{
    wait->accounted_until = wait->since;
    wait->previous = NULL;
    if ((wait->next = account->waits))
        wait->next->previous = wait;
    account->waits = wait;
    account->open_waits++;
}

void account_add_wait(Account *account, OpenWait *wait, int64_t now)
{
    if (account->ended_at)
        return;
    Span span = {.start = wait->accounted_until, .end = now, .began = wait->since, .rank = wait->rank, .awaits = true};
    span.wait = now - span.start;
    span.node = tree_retag(wait->node, account->tag);
    account_add_span(account, &span);
    wait->accounted_until = now;
}

void account_close_wait(Account *account, OpenWait *wait)
{
    if (wait->next)
        wait->next->previous = wait->previous;
    *(wait->previous ? &wait->previous->next : &account->waits) = wait->next;
    account->open_waits--;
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
    int64_t queued = queued_between(&account->queued, span->start, span->end);
    times.queue = part_of(clamp(queued, 0, span->wait - span->gil - span->core), span->wait_share);
    add_times(&span->node->times, &times);
    times.wall = span->awaits ? 0 : span->work + span->wait;
    *(span->awaits ? &times.awaiting : &times.waited) = span->wait;
    parts_add(&account->parts, span->node, &times);
}

static Account *open_outer(const Account *account)
{
    return account->outer && !account->outer->ended_at ? account->outer : NULL;
}

/* The copies have no stacks, as each stack's figures must be added only once. */
static void copy_spans_to_outer(const Account *account)
{
    for (size_t index = 0; open_outer(account) && index < account->span_count; index++) {
        Span copy = account->spans[index];
        copy.node = NULL;
        account_add_span(account->outer, &copy);
    }
}

static void settle(Account *account)
{
    account->settling = true;
    for (Account *inner = account->inner_count ? open_accounts : NULL; inner; inner = inner->next)
        if (inner->outer == account && !inner->settling)
            settle(inner);
    for (Lane *lane = account->runs; lane && recorder.running; lane = lane->run.next)
        recorder.source->catch_up(lane);
    int64_t now = recorder.running ? clock_ticks() : recorder.stopped_at;
    for (Lane *lane = account->runs; lane; lane = lane->run.next) {
        account_end_run(lane, lane->timed_until);
        account_begin_run(lane, lane->timed_until);
    }
    for (OpenWait *wait = account->waits; wait; wait = wait->next)
        account_add_wait(account, wait, now);
    copy_spans_to_outer(account);
    account->wait += share_out(account->spans, account->span_count, account->settled_until, now);
    queued_merge(&account->queued);
    for (size_t index = 0; index < account->span_count; index++)
        book(account, &account->spans[index]);
    account->span_count = account->queued.count = 0;
    account->settled_until = now;
    account->settling = false;
}

void account_settle_if_full(Account *account)
{
    if (unlikely(account->span_count > MOST_SPANS + 4 * account->open_waits) && !account->settling && !recorder.is_behind) {
        settle(account);
        if (open_outer(account))
            account_settle_if_full(account->outer);
    }
}

/* Its `ended_at` is the caller's to set. */
static void close_account(Account *account)
{
    PyMem_RawFree(account->spans);
    account->spans = NULL;
    account->span_count = account->span_capacity = 0;
    queued_free(&account->queued);
    parts_free(&account->parts);
    if (account->next)
        account->next->previous = account->previous;
    *(account->previous ? &account->previous->next : &open_accounts) = account->next;
    if (account->outer)
        account->outer->inner_count--;
    Py_CLEAR(account->outer);
}

void accounts_abandon(void)
{
    while (open_accounts) {
        open_accounts->ended_at = 1; /* before anything that a later recording could see */
        close_account(open_accounts);
    }
}

static void free_account(PyObject *account)
{
    if (!((Account *)account)->ended_at)
        close_account((Account *)account);
    PyObject_Free(account);
}

PyTypeObject AccountType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "tbprof.agent._recorder.Account",
    .tp_basicsize = sizeof(Account),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_dealloc = free_account,
};

PyObject *begin_account(PyObject *Py_UNUSED(module), PyObject *tag)
{
    long number = PyLong_AsLong(tag);
    if (number == -1 && PyErr_Occurred())
        return NULL;
    if (number == recorder.profiler_tag || !recorder.running)
        return Py_NewRef(tag);
    Account *account = (Account *)PyType_GenericAlloc(&AccountType, 0);
    if (account) {
        static uint64_t serial;
        account->serial = ++serial;
        account->tag = (int32_t)number;
        account->settled_until = clock_ticks();
        if ((account->next = open_accounts))
            account->next->previous = account;
        open_accounts = account;
    }
    return (PyObject *)account;
}

PyObject *nest_account(PyObject *Py_UNUSED(module), PyObject *args)
{
    Account *inner, *outer;
    if (!PyArg_ParseTuple(args, "O!O!", &AccountType, &inner, &AccountType, &outer))
        return NULL;
    if (!inner->outer && !inner->ended_at) {
        inner->outer = (Account *)Py_NewRef(outer);
        outer->inner_count++;
    }
    Py_RETURN_NONE;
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
    for (Lane *lane = account->runs; lane && recorder.running; lane = lane->run.next)
        recorder.source->relabel(lane, account, account->tag, tag, true);
    account->tag = tag;
    return Py_NewRef(label);
}

PyObject *note_queue(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *label;
    long long began_ago, ended_ago;
    if (!PyArg_ParseTuple(args, "OLL", &label, &began_ago, &ended_ago))
        return NULL;
    Account *account = (Account *)label;
    int64_t now = clock_ticks();
    if (Py_IS_TYPE(label, &AccountType) && !account->ended_at)
        queued_add(&account->queued, now - to_ticks(began_ago), now - to_ticks(ended_ago));
    Py_RETURN_NONE;
}

PyObject *end_account(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *label;
    long long start, duration, delay;
    if (!PyArg_ParseTuple(args, "OLLL", &label, &start, &duration, &delay))
        return NULL;
    Account *account = (Account *)label;
    /* First, as it may run Python, and another thread could end the account meanwhile. */
    Lane *mine = this_lane();
    if (!Py_IS_TYPE(label, &AccountType) || account->ended_at)
        return PyTuple_New(0);
    settle(account);
    account->ended_at = account->settled_until ? account->settled_until : 1; /* a scripted clock starts at 0 */
    while (account->runs) {
        Lane *lane = account->runs;
        account_switch(lane, NULL);
        /* The calls that end the unit are about to return. Others may go on for ever. */
        if (lane != mine && recorder.running)
            recorder.source->relabel(lane, account, account->tag, recorder.default_tag, false);
    }
    parts_merge(&account->parts);
    Times sum = {0};
    for (size_t index = 0; index < account->parts.count; index++)
        add_times(&sum, &account->parts.items[index].times);
    long long work = clamp(to_nanoseconds(account->work), 0, duration - delay);
    long long wait = clamp(to_nanoseconds(account->wait), 0, duration - delay - work);
    Account *outer = open_outer(account);
    for (size_t index = 0; outer && index < account->parts.count; index++)
        parts_add(&outer->parts, account->parts.items[index].node, &account->parts.items[index].times);
    if (outer)
        account_settle_if_full(outer);
    else
        kept_offer(account->tag, &account->parts, start, duration, work + wait);
    close_account(account);
    return Py_BuildValue("LLLLL", work, wait + delay, duration - delay - work - wait,
                         (long long)clamp(to_nanoseconds(sum.gil), 0, wait),
                         (long long)clamp(to_nanoseconds(sum.gc), 0, work + wait));
}
