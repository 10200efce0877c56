/* Suspended coroutines: where each one stopped, and since when. */
#pragma once

#include "recorder/accounts.h"

/* Its frame and code are only ever compared. A coroutine that is abandoned leaves its entry behind, until another frame
   gets the same address. */
typedef struct Await {
    OpenWait wait; /* only the innermost of a chain is in its account's list */
    const void *frame;
    const PyCodeObject *code;
    Account *account;            /* a reference, or NULL */
    struct Await *outer, *inner; /* what awaits it, and what it awaits, while they are suspended with it */
    bool innermost;
    int64_t in_tree_until;
    bool stands_for_chain; /* the coroutines around its node have no Await of their own */
} Await;

/* NULL unless the frame is suspended. */
Await *await_of(const void *frame);
/* Give the frame, code and account, the wait's node, start and rank, and in `inner` any suspended coroutine that this one
   awaits. Call `await_forget` first. False if there was no memory. */
bool await_begin(Await begun);
/* Drop what is known of the frame, if anything, and record nothing. */
void await_forget(const void *frame);
/* Record the wait, and free `await`. */
void await_end(Await *await, int64_t now);
/* End the frame's wait at the moment that the recorder stopped. Returns its node, or NULL if it is not known to wait. */
Node *await_cut_short(const void *frame);

/* Record the waits so far: all that are in an open account, and up to `most` of the others, which take turns. One that
   fails the test is not recorded. */
void awaits_catch_up(bool (*still_waits)(const Await *), size_t most);

/* All waits count from now. */
void awaits_reset(void);
void awaits_forget_all(void);
