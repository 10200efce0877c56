/* The ticks that a fixed small job takes. They change with the processor's frequency, and with who shares the core. */
#pragma once

#include <Python.h>
#include <stdint.h>

/* Sampling by entries weighs each speed by the calls made at it, on the core that made them. */
#define ENTRIES_PER_PACE_SAMPLE 16384

void pace_sample(void);

PyObject *pace_now(PyObject *module, PyObject *nothing);
PyObject *pace_samples(PyObject *module, PyObject *nothing);
