/* `wall` and `cpu`: yappi adds up the calls, which it hears of in batches.
 *
 * So yappi never meets a frame, a code object or a thread of the program's: it keeps none alive and runs no Python. It
 * sees one stack, of stand-in builtins, on a clock that holds the program's time and nothing else. */
#pragma once

#include "recorder/functions.h"

typedef enum {
    ENTER,
    LEAVE,
    PAUSE,   /* leaves a stretch of a call that is counted in another stretch */
    ADVANCE, /* a PAUSE that counts the call until the next checkpoint, in case the process is killed before that */
} Move;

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
    bool heard;    /* by yappi, since the last checkpoint */
    int32_t number, running, callees, relays;
    /* yappi searches a list of callees. A caller that has many, as exec can, reaches them through relays. */
    struct Row *first_caller, *relay, *newest_relay;
    char name[12];
} Row;

typedef struct {
    Event *next, *end;
    size_t rows_heard;
} Feed;

extern Feed feed;

/* Tell yappi of the events in the batch, and empty it. */
void feed_replay(void);
/* These two need yappi's stack to be empty. Each leaves yappi with no figures. */
void feed_add_to_checkpoint(void);
void feed_reset(void);
