/* `wall` and `cpu`: yappi adds up the calls, which it hears of in batches.
 *
 * So yappi never meets a frame, a code object or a thread of the program's: it keeps none alive and runs no Python. It
 * sees one stack, of stand-in builtins, on a clock that holds the program's time and nothing else. */
#pragma once

#include "recorder/functions.h"

typedef enum { ENTER, LEAVE, PAUSE } Move; /* PAUSE leaves a stretch of a call that is counted in another */

typedef struct {
    Function *function;
    int64_t elapsed; /* since the event before */
    int32_t tag;
    uint16_t role;
    uint8_t move;
} Event;

/* A function under one label. To yappi it is the builtin whose name is the row's number. */
typedef struct Row {
    PyMethodDef definition;
    Function *function; /* NULL for a relay */
    uintptr_t label;
    int32_t tag;
    uint16_t role;
    bool enclosed; /* the function is running further out too, under another tag */
    int32_t number, running, callees, relays;
    /* yappi searches a list of callees. A caller that has many, as exec can, reaches them through relays. */
    struct Row *first_caller, *relay, *newest_relay;
    char name[12];
} Row;

typedef struct {
    int64_t calls, primitive;
} Pauses;

typedef struct {
    Event *next, *end;
    Table rows;   /* by function and label */
    Table pauses; /* by caller and callee. yappi has counted each as a call */
} Feed;

extern Feed feed;

/* Tell yappi of the events in the batch, and empty it. */
void feed_replay(void);
/* With no call on yappi's stack: go on in new rows, and leave the old ones as they are. */
void feed_reset(void);
void feed_add_to_checkpoint(void);
