/* Where the time of one unit of work goes, on whichever threads and tasks bear its account as their label. */
#pragma once

#include "recorder/shares.h"
#include "tracer/stack.h"

typedef struct {
    Node *node;
    Times times;
} Part;

struct Account {
    PyObject_HEAD
    int32_t tag;
    bool settling;
    int64_t ended_at, settled_until;
    int64_t work, wait;
    Stack *runs;        /* the stacks that are at it now */
    struct Wait *waits; /* and the tasks that are suspended in it */
    size_t open_waits;
    Span *spans; /* not settled yet */
    size_t span_count, span_capacity;
    Part *parts; /* its breakdown */
    size_t part_count, part_capacity;
};

extern PyTypeObject AccountType;

/* From its last event on, the stack works for `account`, which may be NULL or have ended. */
void account_switch(Stack *stack, Account *account);
void account_begin_run(Stack *stack, int64_t now);
void account_end_run(Stack *stack, int64_t now);
void account_add_span(Account *account, const Span *span);
void account_add_part(Account *account, Node *node, const Times *times);
/* Leave one part for each node. */
void account_merge_parts(Account *account);
/* Keeps the memory of a long unit bounded. */
void account_settle_if_full(Account *account);

PyObject *begin_account(PyObject *module, PyObject *tag);
PyObject *rename_account(PyObject *module, PyObject *args);
PyObject *end_account(PyObject *module, PyObject *args);
