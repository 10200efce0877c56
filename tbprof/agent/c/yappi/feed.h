/* `wall` and `cpu`: yappi counts and times the calls, but hears of them from the tracer, in batches.
 *
 * So yappi never meets a frame, a code object or a thread of the program's: it keeps none alive and runs no Python. It
 * sees one stack, of stand-in builtins, on a clock that holds the program's time and nothing else. When another thread
 * takes over, its calls take the place of those on that stack. */
#pragma once

#include "tracer/stack.h"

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
    Stack *stack; /* whose calls are on yappi's stack */
    bool cpu_only;
    Table rows;   /* by function and label */
    Table pauses; /* by caller and callee. yappi has counted each as a call */
} Feed;

extern Feed feed;

void feed_select(Stack *stack);
void feed_flush(Stack *stack);
/* End every running call. */
void feed_finish(void);
/* In a forked child: go on in new rows, and leave the parent's as they are. */
void feed_reset(void);

static inline void feed_add(Stack *stack, Move move, Function *function, int32_t tag)
{
    if (unlikely(feed.stack != stack))
        feed_select(stack);
    *feed.next = (Event){function, stack->clock - stack->fed, tag, stack->role, move};
    stack->fed = stack->clock;
    if (unlikely(++feed.next == feed.end))
        feed_flush(stack);
}

/* Before the call is pushed. */
static inline void feed_enter(Stack *stack, Function *function, int32_t tag)
{
    feed_add(stack, ENTER, function, tag);
}

/* Before the call is popped. */
static inline void feed_leave(Stack *stack, bool counted)
{
    feed_add(stack, counted ? LEAVE : PAUSE, NULL, 0);
}
