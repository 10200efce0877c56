/* Coroutines that are suspended, by their frames: where each stopped, and since when. */
#pragma once

#include "stack.h"

#define IS_COROUTINE(code) ((code)->co_flags & (CO_COROUTINE | CO_ITERABLE_COROUTINE | CO_ASYNC_GENERATOR))

/* `call` has just been left, by yielding `value`. */
void awaits_suspend(const PyFrameObject *frame, const Call *call, PyObject *value, int64_t now);
/* Credit the wait to the node where it began, and return that node. NULL if the frame is not known. */
Node *awaits_resume(const PyFrameObject *frame, int64_t now);
void awaits_reset(void);
