/* What tracing adds to the program's time, and how that follows the processor's speed. */
#pragma once

#include "compat.h"

/* Each costs the interpreter a different amount to report. UNLISTED is a call that gets no row, such as a class's. */
typedef enum { KIND_PYTHON, KIND_RESUMPTION, KIND_BUILTIN, KIND_METHOD, KIND_UNLISTED, KINDS } Kind;

/* In ticks. All zero for a raw profile. */
typedef struct {
    int64_t outside[KINDS], inside[KINDS]; /* added to the caller's time, and to the callee's */
    /* Before Python 3.12 a hook slows all bytecode. This many 1024ths of a gap's first `bytecode_reach` ticks are that. */
    int64_t bytecode_share, bytecode_reach;
} Costs;

extern Costs costs;

/* Time a small fixed job, and move the costs towards the speed that it ran at. */
void costs_follow_pace(void);

PyObject *pace_now(PyObject *module, PyObject *nothing);
PyObject *set_costs(PyObject *module, PyObject *args);
PyObject *forget_costs(PyObject *module, PyObject *nothing);
PyObject *cost_of_a_call(PyObject *module, PyObject *nothing);
