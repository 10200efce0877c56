/* Counts and times the lines of chosen code objects, for `tbprof lines`. It keeps no frame and no code alive. */
#pragma once

#include "compat.h"

typedef enum {
    CALL_BEGINS,      /* or goes on after a yield or an await */
    CALL_THROWN_INTO, /* the same, with an exception */
    LINE_BEGINS,
    CALL_AWAITS,
    CALL_ENDS, /* or yields: a generator's lines do not get the time of its consumer */
} LineEvent;

bool lines_are_timed(const void *code);
/* For a frame of timed code. `line` matters only for LINE_BEGINS. */
void lines_hear(LineEvent event, PyFrameObject *frame, int line);
/* For a frame of other code, which a trace hook slows too. */
void lines_pass_over(LineEvent event);
int line_timer_add_to(PyObject *module);
