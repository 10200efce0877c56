#include "tracer/cost.h"

#include "common/clock.h"

#define PASSES 16
/* One reading of the pace is rough, and a core's speed holds for longer than this many. */
#define SMOOTHING 4

Costs costs;
static double pace;
static struct {
    double traced, untraced;
    double share_inside;
} in_paces[KINDS];
static PyObject *job_table, *job_key;

bool costs_prepare(void)
{
    job_key = PyUnicode_InternFromString("key");
    job_table = job_key ? Py_BuildValue("{Oi}", job_key, 1000) : NULL;
    return job_table;
}

/* The interpreter's kind of work: short calls through pointers, look-ups, and small objects made and freed. A busy
   neighbour on the core slows this as much as it slows tracing. It runs no Python, and starts no collection. */
static void do_fixed_job(void)
{
    for (int pass = 0; pass < PASSES; pass++) {
        PyObject *number = PyDict_GetItem(job_table, job_key), *sum = PyNumber_Add(number, number);
        if (!sum) {
            PyErr_Clear();
            return;
        }
        PyObject_RichCompareBool(sum, number, Py_LT);
        PyObject_Size(job_table);
        Py_DECREF(sum);
    }
}

/* The first run warms the cache. The best of several would miss a neighbour that is only busy at times. */
__attribute__((noinline)) static int64_t time_fixed_job(void)
{
    int64_t took = 0;
    for (volatile int run = 0; run < 2; run++) {
        int64_t began = clock_ticks();
        do_fixed_job();
        took = clock_ticks() - began;
    }
    return took > 0 ? took : 1;
}

static int64_t at_this_pace(double paces)
{
    return (int64_t)(paces * pace + 0.5);
}

static EmptyCall part_of_call(Kind kind, double share)
{
    return (EmptyCall){at_this_pace(in_paces[kind].traced * share), at_this_pace(in_paces[kind].untraced * share)};
}

void costs_follow_pace(void)
{
    double now = (double)time_fixed_job();
    pace += ((now < 2 * pace ? now : 2 * pace) - pace) / SMOOTHING;
    for (Kind kind = 0; kind < KINDS; kind++) {
        costs.outside[kind] = part_of_call(kind, 1 - in_paces[kind].share_inside);
        costs.inside[kind] = part_of_call(kind, in_paces[kind].share_inside);
    }
}

PyObject *pace_now(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromLongLong(time_fixed_job());
}

PyObject *set_costs(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *kinds;
    double share;
    long long gap_reach, line_reach;
    if (!PyArg_ParseTuple(args, "O!dLL", &PyTuple_Type, &kinds, &share, &gap_reach, &line_reach))
        return NULL;
    for (Kind kind = 0; kind < KINDS; kind++) {
        PyObject *call = PyTuple_GetItem(kinds, kind);
        if (!call || !PyArg_ParseTuple(call, "ddd", &in_paces[kind].traced, &in_paces[kind].untraced, &in_paces[kind].share_inside))
            return NULL;
    }
    costs.bytecode_share = (int64_t)(share * 1024);
    costs.gap_reach = to_ticks(gap_reach);
    costs.line_reach = to_ticks(line_reach);
    /* Readings can only err upwards, and by any amount. */
    pace = (double)clamp(time_fixed_job(), 1, time_fixed_job());
    costs_follow_pace();
    Py_RETURN_NONE;
}

PyObject *forget_costs(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    costs = (Costs){0};
    pace = 0;
    Py_RETURN_NONE;
}

PyObject *cost_of_a_call(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    EmptyCall outside = costs.outside[KIND_PYTHON], inside = costs.inside[KIND_PYTHON];
    return PyLong_FromLongLong(to_nanoseconds(outside.traced + inside.traced - outside.untraced - inside.untraced));
}
