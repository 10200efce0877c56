/* The sampler's state, and what it keeps for each thread and greenlet.
 *
 * Most of the sampler runs while the interpreter hands the GIL over. It is then alone, as if it held the GIL, but there
 * is no current thread state. Such code must not call Python's allocators, nor drop a reference. It writes what it sees
 * to a log (sightings.h), which replay.h takes to the recorder later. */
#pragma once

#include "internals.h"
#include "recorder/labels.h"

#define BOUNDARIES 4
#define GIL_HOLDERS 4

/* Where a label was put on. The frames above this one bear it. */
typedef struct {
    uint64_t label; /* its `identity_of` */
    /* Only ever compared. Once the frame has returned, another function's may have its address. */
    const void *frame, *code;
    bool includes_frame; /* as does the frame itself, which has a `with` block */
} Boundary;

/* A thread's own stack, or a greenlet's. */
typedef struct Track {
    Lane lane;
    struct Thread *thread; /* NULL while it is parked */
    Node *root;            /* NULL until the lane has been added */
    int32_t tag;           /* as of the lane's `timed_until` */
    Node *parked_at;
    Boundary boundaries[BOUNDARIES];
    unsigned boundary_count;
} Track;

typedef struct {
    uintptr_t holder; /* a LABEL_KEY */
    int64_t ticks;
} GilShare;

typedef struct Thread {
    /* Safe to read while it has the GIL or is away. A thread that has frames must take the GIL again to end. */
    PyThreadState *state;
    uint64_t id;
    unsigned long ident;
    Track *track;
    int32_t latest_tag;
    uint16_t role;

    int64_t away_since; /* when it let go of the GIL. 0 while it has it */
    int64_t busy_since; /* the end of its last long absence */
    /* The GIL's mutex guards these two. */
    int64_t waiting_since;
    GilShare gil_waits[GIL_HOLDERS];

    CpuClock cpu_clock;
    int64_t wall_at_cpu_read, cpu_at_cpu_read;
    Switches switches;
    struct Thread *next; /* in its bucket */
} Thread;

typedef struct {
    bool active; /* the GIL's mutex guards changes */
    unsigned generation;
    int64_t interval; /* the mean time between samples, in ticks */
    PyInterpreterState *interpreter;
    GilParts gil;
    Thread *holder;         /* NULL while the GIL is free */
    uintptr_t holder_label; /* a LABEL_KEY, for those that wait for it */
    PyObject *roles;        /* from a thread's ident to its role. None is the key for all others */
} Sampler;

extern Sampler sampler;

/* NULL if there is no memory, or for a thread of another interpreter. */
Thread *thread_of(PyThreadState *state);
/* No later `thread_of` finds it. It is still the caller's to free. */
void thread_unlist(Thread *thread);
void threads_for_each(void (*visit)(Thread *));

/* How long the thread has been off the cpu since this was last asked. */
int64_t thread_take_time_off_cpu(Thread *thread, int64_t now);
/* Somewhere between half of `sampler.interval` and one and a half, so that no loop can keep step with the samples. */
int64_t draw_interval(uint64_t *seed);

static inline uint64_t identity_of(Label label)
{
    return label.account ? label.account->serial << 32 : (uint32_t)label.tag;
}

/* Either argument may be NULL. The profiler's label comes with no account. */
Label label_of_value(PyObject *value);
Label label_in(PyObject *context);
void track_add_boundary(Track *track, Label label, Frame frame);
