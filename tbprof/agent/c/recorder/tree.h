/* The calling-context tree: one node for each distinct stack, shared by all threads and guarded by the GIL. */
#pragma once

#include "recorder/functions.h"

/* In ticks, and without callees. */
typedef struct {
    int64_t wall;
    int64_t waited;   /* the part of `wall` spent off the cpu */
    int64_t awaiting; /* time that coroutines spent suspended here, which is no part of `wall` */
    int64_t overlap;  /* the part of `wall` or `awaiting` that has been counted elsewhere too */
    int64_t gil;      /* the part of `waited` spent waiting for the GIL */
    int64_t gc;       /* the part of `wall` spent in the collector */
    int64_t core;     /* the part of `waited` in which the thread was ready to run, and had no core */
    int64_t queue;    /* the part of `waited` or `awaiting` spent in a queue: for a lock, a pool or the event loop */
    int64_t overhead; /* what tracing added, which is no part of `wall`. It is sampled */
} Times;

/* The figures count from the last checkpoint. */
typedef struct Node {
    Function *function; /* NULL at a root */
    int32_t tag;
    int32_t depth;
    struct Node *recent_callee, *next_recent_callee;
    int64_t calls, resumptions;
    Times times;
    struct Node *parent;
    int64_t site_lead, line_lead; /* in ticks: how far each is ahead of all other lines together. 0 until one is read */
    int32_t site, line;  /* the caller's line that called it, and its own line that awaited */
    int32_t number;      /* in the recording; -1 until it has been written */
    uint16_t role;       /* an index into `roles` */
    bool has_new_site;
} Node;

extern Node *nodes;
extern size_t node_count;
extern PyObject *roles;
#define UNKNOWN_ROLE UINT16_MAX
/* Whether a stack has not fitted. */
extern bool tree_is_full;
/* Takes the time that belongs to no node. */
extern Node sink;

bool tree_start(size_t cap);
/* Nothing may still point to a node. Roles keep their numbers. */
void tree_free(void);
Node *tree_root(PyObject *role);
/* The node for a call of `function` from `parent`. NULL if it would be new and there is no room. */
Node *tree_find(Node *parent, Function *function, int32_t tag);
/* Count a call that `tree_find` had no room for, on a node without a stack. */
void tree_count_past_cap(Node *root, Function *function, int32_t tag);
/* The same stack, with `tag` for the calls that had the node's. */
Node *tree_retag(Node *node, int32_t tag);
/* The node's stack, from its root on. Free it with PyMem_RawFree. */
Node **tree_path(Node *node);
/* Zero all figures, and forget which nodes were written. */
void tree_reset(void);

static inline void add_times(Times *sum, const Times *more)
{
    sum->wall += more->wall;
    sum->waited += more->waited;
    sum->awaiting += more->awaiting;
    sum->overlap += more->overlap;
    sum->gil += more->gil;
    sum->gc += more->gc;
    sum->core += more->core;
    sum->queue += more->queue;
    sum->overhead += more->overhead;
}
