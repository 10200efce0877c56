#include "tracer/cost.h"

#include "common/clock.h"

#define PASSES 400
/* One reading of the pace is rough, and a core's speed holds for far longer than this many. */
#define SMOOTHING 8

Costs costs;
static double outside_in_paces[KINDS], inside_in_paces[KINDS], pace;

/* Independent steps, as many at once as the core will take. A busy neighbour on the core slows these as much as it
   slows tracing. Loads and stores, a chain of dependent steps, and calls of Python's API all slow down far less. */
static void do_fixed_job(void)
{
    uint64_t a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8;
    for (int pass = 0; pass < PASSES; pass++) {
        a ^= pass, b += pass, c -= pass, d |= pass, e += a, f ^= b, g += c, h ^= d;
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g), "+r"(h));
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
    return PyLong_FromLongLong(to_nanoseconds(costs.outside[KIND_PYTHON] + costs.inside[KIND_PYTHON]));
}
