/* What tracing adds to the program's time, and how that follows the processor's speed. */
#pragma once

#include "compat.h"

/* The interpreter takes a different time to report each. */
typedef enum {
    KIND_PYTHON,
    KIND_RESUMPTION,
    KIND_BUILTIN,
    KIND_METHOD,
    KIND_SEARCH, /* what a call takes more when its node is not one of its caller's two latest */
    /* Since Python 3.12: */
    KIND_IMPLICIT,    /* a Python function that no call instruction called: a property, a special method, a sort's key */
    KIND_UNLISTED,    /* a callable that gets no row, such as a class */
    KIND_CONSTRUCTOR, /* the __init__ that a class calls */
    KIND_FAR,         /* what an event takes more far into a function, where Python must allocate its offset */
    /* Before it: */
    KIND_LINE, /* a line that loops.h counts */
    KINDS
} Kind;

/* The ticks that one side of an empty call takes, with tracing and without. */
typedef struct {
    int64_t traced, untraced;
} EmptyCall;

#define NO_CALL ((EmptyCall){0, 0})

/* All zero for a raw profile. */
typedef struct {
    EmptyCall outside[KINDS], inside[KINDS]; /* the caller's side, and the callee's */
    /* Before Python 3.12 a hook slows all bytecode: this many 1024ths of its time are tracing. A gap is taken to be
       bytecode for its first `gap_reach` ticks, and `line_reach` more for each line counted in it. */
    int64_t bytecode_share, gap_reach, line_reach;
} Costs;

extern Costs costs;

/* Time a small fixed job, and move the costs towards the speed that it ran at. */
void costs_follow_pace(void);

bool costs_prepare(void);
PyObject *pace_now(PyObject *module, PyObject *nothing);
PyObject *set_costs(PyObject *module, PyObject *args);
PyObject *forget_costs(PyObject *module, PyObject *nothing);
PyObject *cost_of_a_call(PyObject *module, PyObject *nothing);
