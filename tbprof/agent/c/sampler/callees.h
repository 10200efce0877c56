/* Names the compiled function that a thread let go of the GIL in, such as time.sleep or a cursor's execute.
 *
 * No frame records it. But it stays on its caller's value stack for the length of the call, at a depth that follows from
 * the bytecode. A copy of that stack is checked before any pointer in it is followed. */
#pragma once

#include "sampler/places.h"

#define MOST_OPERANDS 24

/* `kinds` has a letter for each opcode, as engines/sample/opcodes.py gives them. */
bool callees_start(PyObject *kinds);
/* Fills in `place->slot`. */
void callee_find_slot(Place *place, PyCodeObject *code);
/* For a bound method of a builtin, which may be freed as its call ends, the method of its type. For anything else, the
   same address. It needs no thread state. */
const void *lasting_form(const void *address);
/* The builtin at this address, if one is still there. NULL for any other callable. */
Function *callee_at(const void *address, bool *lasts);
/* For a `with` statement that waits as it begins. */
Function *callee_of_block(void);
