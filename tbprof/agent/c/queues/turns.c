#include "queues/turns.h"

#include <stddef.h>

#include "common/stand_in.h"
#include "queues/connections.h"
#include "queues/moments.h"
#include "queues/tcp.h"
#include "recorder/steps.h"

/* An idle loop is about this late too, as it rounds its timeouts up to whole milliseconds. */
#define SHORTEST_WAIT (MILLISECOND * 3 / 2)

/* The ways in which a loop is given a callback. The last three take one argument before it. */
typedef enum { SOON, FROM_THREAD, AT, LATER, READER } Way;

/* Stands in for a callback. All else about it is the callback's own, so the loop's messages stay as they were. */
typedef struct {
    PyObject_HEAD
    vectorcallfunc call;
    PyObject *callback;
    int64_t ready;       /* when it could first have run */
    int64_t late_before; /* how late the callback was that scheduled it, such as the one that set a future's result */
    int descriptor;      /* for a reader, which is ready when its data comes. Otherwise -1 */
} Turn;

/* Stands in for one of the loop's methods. */
typedef struct {
    PyObject_HEAD
    vectorcallfunc call;
    PyObject *method;
    Way way;
    PyObject *before_wait; /* for a hub's wait(). Kept for good */
} Scheduler;

typedef struct {
    int64_t began; /* 0 between turns */
    int64_t late, late_before;
    PyObject *unit; /* a reference */
} Running;

/* Copied, never pointed to: a greenlet may swap the C stack in the middle of a turn. */
static _Thread_local Running running;
static PyObject *unit_variable, *on_wait, *busy_until;

static void release_unit(PyObject *unit)
{
    if (!unit)
        return;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject *now = PyLong_FromLongLong(moment_now());
    if (now)
        PyObject_SetAttr(unit, busy_until, now);
    Py_XDECREF(now);
    Py_DECREF(unit);
    PyErr_Restore(type, error, traceback);
}

static PyObject *claim_turn(PyObject *Py_UNUSED(module), PyObject *unit)
{
    if (!running.began || running.unit == unit || unit == Py_None || !on_wait)
        Py_RETURN_NONE;
    PyObject *earlier = running.unit;
    running.unit = Py_NewRef(unit);
    release_unit(earlier);
    int64_t late = running.late + running.late_before;
    if (late < SHORTEST_WAIT)
        Py_RETURN_NONE;
    return PyObject_CallFunction(on_wait, "OLL", unit, (long long)(running.began - late), (long long)running.began);
}

static int64_t ready_at(const Turn *turn, int64_t now)
{
    TcpTimes times;
    if (turn->descriptor < 0)
        return turn->ready;
    /* A reader is also called when the peer has hung up, which may be long after the latest data. */
    if (!tcp_times(turn->descriptor, &times) || times.received == now || !unread_bytes(turn->descriptor))
        return now;
    return times.received > turn->ready ? times.received : turn->ready;
}

/* NULL if a step is under way already, or this thread is not measured. */
static Lane *begin_step(void)
{
    Lane *lane = this_lane();
    if (!lane || lane->step.running)
        return NULL;
    recorder.source->catch_up(lane);
    step_begin(lane);
    return lane;
}

static void end_step(PyObject *callback)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    Lane *lane = this_lane();
    if (lane && lane->step.running) {
        recorder.source->catch_up(lane);
        step_end(lane);
        if (recorder.source->loop_called)
            recorder.source->loop_called(lane, callback);
    }
    PyErr_Restore(type, error, traceback);
}

static PyObject *call_as_step(PyObject *callback, PyObject *const *args, size_t count, PyObject *keywords)
{
    if (running.late + running.late_before >= SHORTEST_WAIT && recorder.running)
        task_was_late(to_ticks(running.late + running.late_before));
    Lane *began = begin_step();
    if (began && recorder.source->loop_calls)
        recorder.source->loop_calls(began, callback);
    PyObject *result = PyObject_Vectorcall(callback, args, PyVectorcall_NARGS(count), keywords);
    if (began)
        end_step(callback);
    return result;
}

static PyObject *begin_greenlet_turn(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    Lane *lane = begin_step();
    if (lane)
        lane->step.until_parked = true;
    Py_RETURN_NONE;
}

static PyObject *run_turn(PyObject *self, PyObject *const *args, size_t count, PyObject *keywords)
{
    Turn *turn = (Turn *)self;
    Running outer = running;
    int64_t now = moment_now(), ready = ready_at(turn, now);
    running = (Running){now, ready < now ? now - ready : 0, turn->late_before, NULL};
    PyObject *unit = NULL, *result = NULL, *callback = Py_NewRef(turn->callback);
    if (!unit_variable || PyContextVar_Get(unit_variable, Py_None, &unit) == 0)
        result = claim_turn(NULL, unit ? unit : Py_None);
    Py_XDECREF(unit);
    if (result)
        Py_SETREF(result, call_as_step(callback, args, count, keywords));
    Py_DECREF(callback);
    unit = running.unit;
    running = outer;
    release_unit(unit);
    forget_read();
    return result;
}

static PyObject **inner_of(PyObject *self)
{
    _Static_assert(offsetof(Turn, callback) == offsetof(StandIn, inner), "a Turn is a StandIn");
    _Static_assert(offsetof(Scheduler, method) == offsetof(StandIn, inner), "a Scheduler is a StandIn");
    return &((StandIn *)self)->inner;
}

static PyObject *inner_repr(PyObject *self)
{
    return PyObject_Repr(*inner_of(self));
}

static int visit_inner(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(*inner_of(self));
    return 0;
}

static void free_stand_in(PyObject *self)
{
    PyObject_GC_UnTrack(self);
    Py_DECREF(*inner_of(self));
    PyObject_GC_Del(self);
}

static PyObject *bind_to_loop(PyObject *self, PyObject *instance, PyObject *Py_UNUSED(owner))
{
    return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

#define STAND_IN(Type, more_flags) \
    PyVarObject_HEAD_INIT(NULL, 0) \
    .tp_name = "tbprof.agent._queues." #Type, \
    .tp_basicsize = sizeof(Type), \
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL | (more_flags), \
    .tp_vectorcall_offset = offsetof(Type, call), \
    .tp_call = PyVectorcall_Call, \
    .tp_getattro = stand_in_attribute, \
    .tp_repr = inner_repr, \
    .tp_traverse = visit_inner, \
    .tp_dealloc = free_stand_in

static PyTypeObject TurnType = {STAND_IN(Turn, 0)};
static PyTypeObject SchedulerType = {STAND_IN(Scheduler, Py_TPFLAGS_METHOD_DESCRIPTOR), .tp_descr_get = bind_to_loop};

/* Nanoseconds, for a number of seconds. Anything else is for the loop to complain of, and reads as never. */
static int64_t nanoseconds_in(PyObject *seconds)
{
    const double never = 4e9;
    double value = PyFloat_Check(seconds) || PyLong_CheckExact(seconds) ? PyFloat_AsDouble(seconds) : never;
    PyErr_Clear();
    return (int64_t)((value < 0 ? 0 : value < never ? value : never) * 1e9);
}

static PyObject *new_turn(Way way, PyObject *argument, PyObject *callback)
{
    Turn *turn = PyObject_GC_New(Turn, &TurnType);
    if (!turn)
        return NULL;
    int64_t now = moment_now(), read = way == SOON && !running.began ? take_arrival_of_read() : 0;
    int64_t due = way == AT ? nanoseconds_in(argument) : way == LATER ? now + nanoseconds_in(argument) : now;
    turn->call = run_turn;
    turn->callback = Py_NewRef(callback);
    turn->ready = due > now ? due : now;
    turn->late_before = read ? now - read : way == SOON ? running.late : 0;
    turn->descriptor = way == READER && PyLong_CheckExact(argument) ? PyObject_AsFileDescriptor(argument) : -1;
    PyErr_Clear();
    if (way == READER && turn->descriptor < 0)
        turn->ready = INT64_MAX;
    PyObject_GC_Track(turn);
    return (PyObject *)turn;
}

static PyObject *schedule(PyObject *self, PyObject *const *args, size_t flagged_count, PyObject *keywords)
{
    Scheduler *scheduler = (Scheduler *)self;
    Py_ssize_t count = PyVectorcall_NARGS(flagged_count), place = scheduler->way >= AT ? 2 : 1;
    Py_ssize_t all = count + (keywords ? PyTuple_GET_SIZE(keywords) : 0);
    PyObject *changed[16];
    if (!on_wait || count <= place || all > (Py_ssize_t)Py_ARRAY_LENGTH(changed) || !PyCallable_Check(args[place]) ||
        Py_IS_TYPE(args[place], &TurnType))
        return PyObject_Vectorcall(scheduler->method, args, (size_t)count, keywords);
    memcpy(changed, args, (size_t)all * sizeof *args);
    if (!(changed[place] = new_turn(scheduler->way, args[1], args[place])))
        return NULL;
    PyObject *result = PyObject_Vectorcall(scheduler->method, changed, (size_t)count, keywords);
    Py_DECREF(changed[place]);
    return result;
}

static PyObject *timing_turns(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *method;
    int way;
    Scheduler *scheduler = PyArg_ParseTuple(args, "Oi", &method, &way) ? PyObject_GC_New(Scheduler, &SchedulerType) : NULL;
    if (scheduler) {
        scheduler->call = schedule;
        scheduler->method = Py_NewRef(method);
        scheduler->way = (Way)way;
        PyObject_GC_Track(scheduler);
    }
    return (PyObject *)scheduler;
}

/* In C because time spent directly under a Python frame of ours counts as the profiler's, and wait() is compiled. */
static PyObject *wait_in_hub(PyObject *self, PyObject *const *args, size_t flagged_count, PyObject *keywords)
{
    Scheduler *scheduler = (Scheduler *)self;
    size_t count = (size_t)PyVectorcall_NARGS(flagged_count);
    PyObject *after = on_wait && count == 2 ? PyObject_CallOneArg(scheduler->before_wait, args[1]) : Py_NewRef(Py_None);
    PyObject *result = after ? PyObject_Vectorcall(scheduler->method, args, count, keywords) : NULL;
    if (result && after != Py_None) {
        Py_SETREF(after, PyObject_CallNoArgs(after));
        if (!after)
            Py_CLEAR(result);
    }
    Py_XDECREF(after);
    return result;
}

static PyObject *timing_waits(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *method, *before;
    Scheduler *scheduler = PyArg_ParseTuple(args, "OO", &method, &before) ? PyObject_GC_New(Scheduler, &SchedulerType) : NULL;
    if (scheduler) {
        scheduler->call = wait_in_hub;
        scheduler->method = Py_NewRef(method);
        scheduler->before_wait = Py_NewRef(before);
        PyObject_GC_Track(scheduler);
    }
    return (PyObject *)scheduler;
}

static PyObject *watch_turns(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *variable, *listener;
    if (!PyArg_ParseTuple(args, "O!O", &PyContextVar_Type, &variable, &listener))
        return NULL;
    Py_XSETREF(unit_variable, Py_NewRef(variable));
    Py_XSETREF(on_wait, listener == Py_None ? NULL : Py_NewRef(listener));
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"timing_turns", timing_turns, METH_VARARGS, "timing_turns(method, way): what to put in a loop's method's place."},
    {"timing_waits", timing_waits, METH_VARARGS,
     "timing_waits(method, before): for a hub's wait(watcher). before(watcher) gives what to call after it, or None."},
    {"watch_turns", watch_turns, METH_VARARGS,
     "watch_turns(unit_variable, listener): call listener(unit, start, end) for each late turn. None turns it off."},
    {"begin_greenlet_turn", begin_greenlet_turn, METH_NOARGS, "A hub has just switched to the running greenlet."},
    {"claim_turn", claim_turn, METH_O, "claim_turn(unit): the running turn is this unit's, though its context lacks it."},
    {NULL, NULL, 0, NULL},
};

int turns_add_to(PyObject *module)
{
    bool failed = PyType_Ready(&TurnType) < 0 || PyType_Ready(&SchedulerType) < 0 ||
                  !(busy_until = PyUnicode_InternFromString("busy_until")) || PyModule_AddIntMacro(module, SOON) < 0 ||
                  PyModule_AddIntMacro(module, FROM_THREAD) < 0 || PyModule_AddIntMacro(module, AT) < 0 ||
                  PyModule_AddIntMacro(module, LATER) < 0 || PyModule_AddIntMacro(module, READER) < 0;
    return failed ? -1 : PyModule_AddFunctions(module, methods);
}
