#include "pace.h"

#include "clock.h"

#define TRIES 3
#define PASSES 16
#define CELLS 64

static long long total_ticks, samples;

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

void pace_sample(void)
{
    total_ticks += time_fixed_job();
    samples++;
}

PyObject *pace_now(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromLongLong(time_fixed_job());
}

PyObject *pace_samples(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return Py_BuildValue("LL", total_ticks, samples);
}
