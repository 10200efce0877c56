/* From an instruction of a code object to its function and line. A cache makes that one look-up for each frame. */
#pragma once

#include "internals.h"
#include "recorder/functions.h"

/* Where on the value stack an instruction has what it calls. Any other value is an index. */
enum { CALLS_NOTHING = -1, ENTERS_BLOCK = -2, NOT_ANALYSED = -3 };

typedef struct {
    const PyCodeObject *code; /* only ever compared, like `callable` */
    const Function *function;
    int offset;
    Function *at_line;
    /* callees.c's */
    int slot;
    const void *callable;
    Function *callee;
} Place;

/* NULL if the cache does not have it. It needs no thread state. */
Place *known_place(PyCodeObject *code, int offset);
/* It is good until the next call. `owner` is the class of the function's first argument, or NULL. */
Place *place_of(PyCodeObject *code, int offset, PyTypeObject *owner);
/* The class that `place_of` would like for this frame, borrowed, or NULL. It needs no thread state. */
PyTypeObject *owner_to_name(const Frame *frame);
