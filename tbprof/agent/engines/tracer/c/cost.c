#include "cost.h"

#include "clock.h"

#define TRIES 3
#define PASSES 16
#define CELLS 64
/* One reading of the pace is rough, and a core's speed holds for far longer than this many. */
#define SMOOTHING 8

Costs costs;
static double outside_in_paces[KINDS], inside_in_paces[KINDS], pace;

/* Independent loads and stores: on a shared core these slow down as much as tracing does, and arithmetic far less. */
static void do_fixed_job(void)
{
    static volatile uint32_t cells[CELLS];
    for (uint32_t pass = 0; pass < PASSES; pass++)
        for (int cell = 0; cell < CELLS; cell++)
            cells[cell] += pass;
}

/* The best of a few tries, in case of an interrupt or a cold cache. */
static int64_t time_fixed_job(void)
{
    int64_t best = INT64_MAX;
    for (int try = 0; try < TRIES; try++) {
        int64_t began = clock_ticks();
        do_fixed_job();
        int64_t took = clock_ticks() - began;
        best = took < best ? took : best;
    }
    return best > 0 ? best : 1;
}

void costs_follow_pace(void)
{
    double now = (double)time_fixed_job();
    pace += ((now < 2 * pace ? now : 2 * pace) - pace) / SMOOTHING;
    for (Kind kind = 0; kind < KINDS; kind++) {
        costs.outside[kind] = (int64_t)(outside_in_paces[kind] * pace + 0.5);
        costs.inside[kind] = (int64_t)(inside_in_paces[kind] * pace + 0.5);
    }
}

PyObject *pace_now(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromLongLong(time_fixed_job());
}

PyObject *set_costs(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *pairs;
    double share;
    long long reach;
    if (!PyArg_ParseTuple(args, "O!dL", &PyTuple_Type, &pairs, &share, &reach))
        return NULL;
    for (Kind kind = 0; kind < KINDS; kind++) {
        PyObject *pair = PyTuple_GetItem(pairs, kind);
        if (!pair || !PyArg_ParseTuple(pair, "dd", &outside_in_paces[kind], &inside_in_paces[kind]))
            return NULL;
    }
    costs.bytecode_share = (int64_t)(share * 1024);
    costs.bytecode_reach = to_ticks(reach);
    pace = (double)time_fixed_job();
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
    return PyLong_FromLongLong(to_nanoseconds(costs.outside[KIND_PYTHON] + costs.inside[KIND_PYTHON]));
}
