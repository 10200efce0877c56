/* Where the time of one unit of work goes, on whichever threads and tasks have its account as their label.
 *
 * An account collects spans, which may overlap. Settling it shares them out, so that each moment counts once. */
#pragma once

#include "recorder/lanes.h"
#include "recorder/parts.h"
#include "recorder/queued.h"
#include "recorder/shares.h"

/* A task that is suspended in an account. */
typedef struct OpenWait {
    Node *node;
    int64_t since, accounted_until;
    Rank rank;
    struct OpenWait *previous, *next;
} OpenWait;

struct Account {
    PyObject_HEAD
    uint64_t serial; /* the next account often has the same address, but never the same serial */
    int32_t tag;
    bool settling;
    int64_t ended_at, settled_until;
    int64_t work, wait;
    Lane *runs; /* the lanes that are working for it now */
    OpenWait *waits;
    size_t open_waits;
    Span *spans; /* not settled yet */
    size_t span_count, span_capacity;
    Queued queued; /* likewise */
    Parts parts;
    Account *outer; /* a reference, for a block inside another unit. That unit gets all of its time too */
    size_t inner_count;
    Account *previous, *next; /* among those that have not ended */
};

extern PyTypeObject AccountType;

/* From its `timed_until` on, the lane works for `account`, which may be NULL or have ended. */
void account_switch(Lane *lane, Account *account);
/* A run is the lane's brief work between two spans. Ending it adds one span for all of that. */
void account_begin_run(Lane *lane, int64_t now);
void account_end_run(Lane *lane, int64_t now);
void account_add_span(Account *account, const Span *span);
/* Keeps the memory of a long unit bounded. */
void account_settle_if_full(Account *account);

void account_open_wait(Account *account, OpenWait *wait);
/* Add a span for the wait so far. */
void account_add_wait(Account *account, OpenWait *wait, int64_t now);
void account_close_wait(Account *account, OpenWait *wait);

/* End every account, with no result. */
void accounts_abandon(void);

PyObject *begin_account(PyObject *module, PyObject *tag);
PyObject *nest_account(PyObject *module, PyObject *args);
PyObject *rename_account(PyObject *module, PyObject *args);
PyObject *note_queue(PyObject *module, PyObject *args);
PyObject *end_account(PyObject *module, PyObject *args);
