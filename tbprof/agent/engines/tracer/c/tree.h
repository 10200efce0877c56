/* The calling-context tree: one node for each distinct stack, shared by all threads and guarded by the GIL. */
#pragma once

#include <Python.h>
#include <stdbool.h>

/* Stands for a function: its code object's address or, with the low bit set, its PyMethodDef's. */
typedef uintptr_t Key;
#define KEY_OF_BUILTIN(definition) ((Key)(definition) | 1)
#define KEY_IS_BUILTIN(key) ((key) & 1)

/* The figures count from the last checkpoint. Times are in ticks, and leave callees out. */
typedef struct Node {
    Key key;
    int32_t tag;
    int32_t depth;
    struct Node *recent_callee, *next_recent_callee;
    int64_t wall;
    int64_t calls;
    int64_t resumptions;
    int64_t waited;   /* the part of `wall` spent off the cpu */
    int64_t awaiting; /* time that coroutines spent suspended here, which is no part of `wall` */
    struct Node *parent;
    PyObject *function; /* a code object, a builtin's name or, at a root, the threads' role */
    int32_t number;     /* in the recording; -1 until it has been written */
    bool wanted;
} Node;

extern Node *nodes;
extern size_t node_count;
extern int32_t nodes_written;
/* Calls made on stacks that did not fit. */
extern int64_t calls_past_cap;
/* Takes the time that belongs to no node. */
extern Node sink;

bool tree_start(size_t cap);
Node *tree_root(PyObject *role);
/* The node for a call of `callable` from `parent`. NULL if it would be new and the tree is full. */
Node *tree_find(Node *parent, Key key, int32_t tag, PyObject *callable);
/* Count a call that `tree_find` had no room for, on a node without a stack. */
void tree_count_past_cap(Node *root, Key key, int32_t tag, PyObject *callable);
/* Zero all figures, and forget which nodes were written. */
void tree_reset(void);

/* A new reference to the name that cProfile would give, or NULL with an exception. */
PyObject *builtin_name(PyObject *callable);
