/* A line's time runs from its start to that of the next line in the same call, less the cost of timing.
 *
 * Most of that cost is measured, by reading the clock at both ends of each event. The rest is the interpreter's way to
 * the hook and back, which is calibrated at start-up. A core's speed keeps changing, so that part is a multiple of the
 * time that recent events took. */
#include "lines/timer.h"

#include "common/clock.h"
#include "common/table.h"

typedef struct {
    int64_t hits, time;
} Figures;

/* One function. A script that is compiled many times has many code objects for it. */
typedef struct {
    uintptr_t number;
    size_t calls; /* under way */
} Listing;

/* It exists only while its thread runs timed code, as a server may start a thread for each request. */
typedef struct {
    double cost;           /* of timing, so far */
    double cost_of_awaits; /* the part for suspending and resuming */
    size_t calls;
} Thread;

typedef struct {
    Listing *listing;
    Thread *thread; /* NULL while it awaits: a wait keeps its real length */
    int line;
    Figures *figures;   /* of that line, or NULL */
    int64_t counted_to; /* on the thread's clock, which stands still during our work */
    const void *outer;  /* the frame of the same function further up the stack, in a recursion */
    int inner_calls;    /* while there are any, the time goes to their lines */
    bool was_thrown_into, can_await;
} Call;

enum { TIMED_LINE, TIMED_CALL, OTHER_LINE, OTHER_CALL, COSTS };

static Table listing_of_code, listings, figures_of_line, call_of_frame;
static _Thread_local Thread *this_thread;
static double usual_event = 50;  /* nanoseconds inside a recent LINE_BEGINS */
static double unmeasured[COSTS]; /* in multiples of that */

/* A chain of coroutines is suspended from the inside out, and resumed from the outside in. All of that is part of the
 * wait, for each of them, or a line could have less time than the line that it awaits. */
static int64_t clock_of(const Call *call, int64_t now)
{
    const Thread *thread = call->thread;
    return thread ? now - (int64_t)(thread->cost - call->can_await * thread->cost_of_awaits) : now;
}

static void count_time(Call *call, int64_t now)
{
    int64_t until = clock_of(call, now);
    if (call->figures && !call->inner_calls)
        call->figures->time += until - call->counted_to;
    call->counted_to = until;
}

static void leave_thread(Call *call, int64_t now)
{
    count_time(call, now);
    if (call->thread && --call->thread->calls == 0 && call->thread == this_thread) {
        PyMem_RawFree(this_thread);
        this_thread = NULL;
    }
    call->thread = NULL;
    call->counted_to = now;
}

static void join_thread(Call *call, int64_t now)
{
    leave_thread(call, now);
    if (this_thread || (this_thread = allocate(sizeof *this_thread))) {
        call->thread = this_thread;
        this_thread->calls++;
    }
    call->counted_to = clock_of(call, now);
}

static void move_to_line(Call *call, int line)
{
    call->line = line;
    call->figures =
        line > 0 ? table_get_or_add(&figures_of_line, call->listing->number, (uintptr_t)line, sizeof(Figures)) : NULL;
}

static Call *call_in(const void *frame)
{
    return table_get(&call_of_frame, (uintptr_t)frame, 0);
}

static Listing *listing_of(const void *code)
{
    return table_get(&listing_of_code, (uintptr_t)code, 0);
}

/* This may start a collection, and so run any code. */
static const void *outer_frame(PyFrameObject *frame, const Listing *listing)
{
    PyFrameObject *caller = PyFrame_GetBack(frame);
    while (caller && listing_of(code_of(caller)) != listing)
        Py_SETREF(caller, PyFrame_GetBack(caller));
    Py_XDECREF(caller);
    return caller;
}

static void end_call(Call *call, const void *frame, int64_t now)
{
    Call *outer = call_in(call->outer);
    if (outer && outer->inner_calls) {
        count_time(outer, now);
        outer->inner_calls--;
    }
    leave_thread(call, now);
    call->listing->calls--;
    table_remove(&call_of_frame, (uintptr_t)frame, 0);
    PyMem_RawFree(call);
}

static Call *begin_call(PyFrameObject *frame, int64_t now)
{
    Listing *listing = listing_of(code_of(frame));
    const void *above = listing && listing->calls ? outer_frame(frame, listing) : NULL;
    Call *call = listing ? table_get_or_add(&call_of_frame, (uintptr_t)frame, 0, sizeof *call) : NULL;
    if (!call)
        return NULL;
    Call *outer = call_in(above);
    *call = (Call){.listing = listing, .outer = outer ? above : NULL};
    call->can_await = code_of(frame)->co_flags & CO_ASYNC;
    listing->calls++;
    if (outer) {
        count_time(outer, now);
        outer->inner_calls++;
    }
    join_thread(call, now);
    return call;
}

static Call *begin_or_go_on(Call *call, PyFrameObject *frame, int64_t now)
{
    if (call && !call->thread) {
        join_thread(call, now);
        return call;
    }
    if (call) { /* left by an earlier frame at this address, whose end another tool's hook kept from us */
        call->figures = NULL;
        end_call(call, frame, now);
    }
    call = begin_call(frame, now);
    if (call && code_of(frame)->co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR))
        move_to_line(call, PyFrame_GetLineNumber(frame));
    return call;
}

static void begin_line(Call *call, int line, int64_t now)
{
    /* From Python 3.12, an await that is cancelled reports its line a second time. */
    bool is_repeat = call->was_thrown_into && line == call->line;
    call->was_thrown_into = false;
    count_time(call, now);
    move_to_line(call, line);
    if (call->figures && !is_repeat)
        call->figures->hits++;
}

bool lines_are_timed(const void *code)
{
    return listing_of(code) != NULL;
}

void lines_hear(LineEvent event, PyFrameObject *frame, int line)
{
    int64_t now = monotonic_nanoseconds();
    Call *call = call_in(frame);
    bool suspends_or_resumes = event == CALL_AWAITS || (call && !call->thread);
    if (event == LINE_BEGINS) {
        if (call || (call = begin_call(frame, now))) /* it may have been running at a fork */
            begin_line(call, line, now);
    } else if (event == CALL_BEGINS || event == CALL_THROWN_INTO) {
        if ((call = begin_or_go_on(call, frame, now)))
            call->was_thrown_into = event == CALL_THROWN_INTO;
    } else if (call && event == CALL_AWAITS)
        leave_thread(call, now);
    else if (call)
        end_call(call, frame, now);

    Thread *thread = this_thread;
    double measured = (double)(monotonic_nanoseconds() - now);
    if (event == LINE_BEGINS) /* an event that was interrupted says nothing of the core's speed */
        usual_event += (Py_MIN(measured, 2 * usual_event + 50) - usual_event) / 16;
    /* All that is unmeasured of a call is taken off at its end, so that it comes off the line that made the call. */
    double rest = event == LINE_BEGINS ? unmeasured[TIMED_LINE] : event >= CALL_AWAITS ? unmeasured[TIMED_CALL] : 0;
    if (thread) {
        double cost = measured + rest * usual_event;
        thread->cost += cost;
        thread->cost_of_awaits += suspends_or_resumes * cost;
    }
}

void lines_pass_over(LineEvent event)
{
    if (this_thread)
        this_thread->cost += unmeasured[event == LINE_BEGINS ? OTHER_LINE : OTHER_CALL] * usual_event;
}

static PyObject *time_lines(PyObject *Py_UNUSED(module), PyObject *args)
{
    Py_ssize_t code, number;
    if (!PyArg_ParseTuple(args, "nn", &code, &number))
        return NULL;
    Listing *listing = table_get_or_add(&listings, (uintptr_t)number, 0, sizeof *listing);
    if (!listing || (!listing_of((void *)code) && !table_add(&listing_of_code, (uintptr_t)code, 0, listing)))
        return PyErr_NoMemory();
    listing->number = (uintptr_t)number;
    Py_RETURN_NONE;
}

static PyObject *stop_timing_lines(PyObject *Py_UNUSED(module), PyObject *code)
{
    const void *address = PyLong_AsVoidPtr(code);
    if (listing_of(address))
        table_remove(&listing_of_code, (uintptr_t)address, 0);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *forget_lines_under_way(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    FOR_EACH_SLOT(slot, call_of_frame) {
        Call *call = slot->value;
        call->figures = NULL;
        call->listing->calls--;
        leave_thread(call, 0);
    }
    table_free(&call_of_frame);
    Py_RETURN_NONE;
}

static PyObject *read_lines(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    int64_t now = monotonic_nanoseconds();
    FOR_EACH_SLOT(slot, call_of_frame)
        count_time(slot->value, now);
    /* Making tuples could start a collection, and so change the table in the middle of this loop. */
    PyObject *rows = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(figures_of_line.count * sizeof(int64_t[4])));
    char *next = rows ? PyBytes_AS_STRING(rows) : NULL;
    FOR_EACH_SLOT(slot, figures_of_line) {
        const Figures *figures = slot->value;
        int64_t row[] = {(int64_t)slot->first, (int64_t)slot->second, figures->hits, figures->time};
        if (next)
            next = (char *)memcpy(next, row, sizeof row) + sizeof row;
    }
    return rows;
}

static PyObject *set_line_costs(PyObject *Py_UNUSED(module), PyObject *args)
{
    double *cost = unmeasured;
    if (!PyArg_ParseTuple(args, "dddd", &cost[TIMED_LINE], &cost[TIMED_CALL], &cost[OTHER_LINE], &cost[OTHER_CALL]))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *usual_line_event(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyFloat_FromDouble(usual_event);
}

static PyMethodDef methods[] = {
    {"time_lines", time_lines, METH_VARARGS, "time_lines(id(code), listing): add its lines to that listing's."},
    {"stop_timing_lines", stop_timing_lines, METH_O, "stop_timing_lines(id(code)): call before the code is freed."},
    {"forget_lines_under_way", forget_lines_under_way, METH_NOARGS, "For calls whose end will never be heard of."},
    {"read_lines", read_lines, METH_NOARGS, "Rows of four 64-bit integers: listing, line, hits, nanoseconds so far."},
    {"set_line_costs", set_line_costs, METH_VARARGS,
     "set_line_costs(timed_line, timed_call, other_line, other_call): in multiples of usual_line_event()."},
    {"usual_line_event", usual_line_event, METH_NOARGS, "The nanoseconds that were measured inside recent events."},
    {NULL, NULL, 0, NULL},
};

int line_timer_add_to(PyObject *module)
{
    return PyModule_AddFunctions(module, methods);
}
