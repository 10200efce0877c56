/* The part of compat.h that needs CPython's internal headers, which only internals.c includes.
 *
 * Unless its comment says otherwise, a function here allocates nothing and needs no current thread state. So it may be
 * called in the middle of a handover of the GIL. */
#pragma once

#include "compat.h"

/* Frames */

typedef struct {
    const void *address;
    PyCodeObject *code;
    uintptr_t position; /* of the running instruction: give it to `offset_of` */
} Frame;

/* How many bytes of a frame `parse_frame` reads. */
extern const size_t frame_header_size;
#define LARGEST_FRAME_HEADER 512

/* The innermost, or NULL. While the thread runs, the address may be out of date, or no frame's at all. */
const void *top_frame_of(const PyThreadState *thread);
const void *frame_of_object(PyFrameObject *object);
/* Reads a copy of a frame's header, and follows no pointer in it. `frame->code` is NULL if it runs no Python function. */
void parse_frame(const void *copy, Frame *frame, const void **caller);
/* For a thread that is not running: reads the next frame from `*address` on that has begun, and moves on to its caller. */
bool next_frame(const void **address, Frame *frame);
/* The frame of a suspended generator, coroutine or asynchronous generator. False for one that has ended. */
bool frame_of_generator(PyObject *generator, Frame *frame);
/* In bytes. Negative if the position is not in this code. */
int offset_of(const PyCodeObject *code, uintptr_t position);
/* False while the interpreter sets the frame up, and for the read-only code that it runs around an __init__. */
bool has_begun(const Frame *frame);
/* Both borrowed, or NULL. */
PyObject *local_of(const Frame *frame, int index);
PyObject *first_argument_of(const Frame *frame);
/* Copies the bottom of the frame's value stack. Nothing says how much of it is in use, so a word may be a stale one. */
size_t copy_operands(const Frame *frame, const void **operands, size_t most);
/* Whether the bytes at the start of an object are those of a live one, and not of freed memory. */
bool looks_alive(const PyObject *copy);

/* Code. These two need a thread state, and return new references. The second gives empty bytes before Python 3.11. */

PyObject *plain_bytecode(PyCodeObject *code);
PyObject *exception_table(PyCodeObject *code);

/* Threads */

/* Borrowed. NULL if the variable is not set in this context, which may be NULL. */
PyObject *value_in_context(PyObject *context, PyObject *variable);
bool is_inside_a_hook(const PyThreadState *thread);
bool interpreter_is_ending(void);

/* The GIL */

typedef struct {
    Gil *state;
    pthread_mutex_t *mutex;  /* nobody can take or drop the GIL while this is held */
    pthread_cond_t *taken;   /* signalled by each thread that has taken the GIL */
} GilParts;

/* Call with the GIL. */
GilParts parts_of_the_gil(void);

/* With HAS_PENDING_CALLS, has whichever thread holds the GIL call the function. Do not hold the GIL's mutex.
   False if the queue is full. */
bool call_at_safe_point(PyInterpreterState *interpreter, int (*function)(void *));
/* In its place: the request that a waiting thread makes for the GIL. Hold the GIL's mutex. */
bool drop_is_requested(PyInterpreterState *interpreter);
void request_drop(PyInterpreterState *interpreter, bool requested);
/* An address in the C frame of the thread's innermost evaluation loop. 0 with HAS_PENDING_CALLS. */
uintptr_t evaluation_loop_of(const PyThreadState *thread);
