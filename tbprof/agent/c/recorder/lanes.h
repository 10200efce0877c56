/* The recorder's state, its view of each thread, and what it asks of the source that feeds it.
 *
 * A source notices what the program does: the tracer hears of each call, and the sampler looks now and then. It
 * reports through record.h. The recorder knows a source only as a `Source`, and never includes its files. */
#pragma once

#include "recorder/tree.h"

#include "common/clock.h"

typedef struct Account Account;

/* One thread, or one greenlet. A source makes it the first member of its own struct for that thread. */
typedef struct Lane {
    int64_t timed_until; /* the moment up to which its time has been recorded */
    int64_t clock;       /* the program's time on it so far, without the cost of measuring */
    int64_t clock_at_collection;

    struct { /* steps.c's: what an event loop is running, until it gets the thread back */
        bool running;
        bool until_parked; /* it is a greenlet's turn, given by gevent's or Eventlet's hub */
        int64_t clock, lead;
        int64_t lag; /* how far the lane's clock was behind the real one, when the step began */
        Node *node;
    } step;
    struct { /* accounts.c's: its brief work for one account, since its last span */
        Account *account; /* a reference */
        int64_t began, clock;
        struct Lane *previous, *next;
    } run;

    bool parked;  /* a greenlet that does not have its thread just now */
    bool covered; /* a parked one whose time away is also counted in the greenlet that has the thread */
    uint16_t role;
    const PyThreadState *thread;
    struct Lane *previous, *next;
} Lane;

/* All are called with the GIL, and none may let go of it, except `this_lane(true)`. */
typedef struct {
    /* The calling thread's, or NULL if it is not measured. Making one may run Python. */
    Lane *(*this_lane)(bool may_make_one);
    /* Record the lane's time up to now. It may be another thread's, or parked. */
    void (*catch_up)(Lane *lane);
    /* The time since `timed_until` was the profiler's: leave it out. */
    void (*skip_to_now)(Lane *lane);
    /* What the lane is running: whether that is the program's code, under which tag, and on which stack. */
    bool (*runs_program)(const Lane *lane);
    int32_t (*tag_now)(const Lane *lane);
    Node *(*node_now)(Lane *lane);
    /* Work under tag `old` goes on under `new`: all of it, or that for one account. `wholly` moves the calls' counts too. */
    void (*relabel)(Lane *lane, const Account *account, int32_t old, int32_t new, bool wholly);

    /* The rest may be NULL. */
    void (*list_running)(Lane *lane, void (*note)(Node *)); /* each call that has begun and not ended */
    void (*add_to_checkpoint)(void);                        /* lists of its own, through checkpoint.h */
    void (*stop)(void);                                     /* every lane has caught up for the last time */
    void (*reset)(void);                                    /* figures so far are forgotten, as in a forked child */
    void (*forget)(void);                                   /* the tree is about to be freed: drop every node and lane */
    void (*label_changes)(void);                            /* the calling thread is about to put a label on, or take one off */
    void (*label_changed)(bool entered);                    /* and has done so */
    void (*loop_calls)(Lane *lane, PyObject *callback);     /* an event loop is about to call this, perhaps a task's step */
    void (*loop_called)(Lane *lane, PyObject *callback);    /* and has done so. The lane has caught up for both */
} Source;

typedef struct {
    bool running;
    bool is_behind; /* the source is reporting earlier moments, so no account may be settled */
    int32_t default_tag, profiler_tag, startup_tag;
    PyObject *label_variable;
    const Source *source;
    Lane *lanes;
    int64_t ready_at, stopped_at; /* `ready_at` is when start-up ended, or 0 */
} Recorder;

extern Recorder recorder;

/* For a lane of the calling thread, whose time is recorded from now on. */
void lane_add(Lane *lane, uint16_t role);
/* Use `record_lane_end`, which calls this. */
void lane_remove(Lane *lane);
/* The calling thread's. NULL if it is not measured, or the recorder has stopped. */
Lane *this_lane(void);
/* Its `clock`, with the time that has not been recorded yet. */
int64_t lane_clock_now(const Lane *lane);
