#include "yappi/feed.h"

#include "recorder/checkpoint.h"
#include "yappi/link.h"

/* The program runs slower for a moment after each batch, so they are rare. One holds the GIL for under a millisecond. */
#define BATCH 8192
#define DIRECT_CALLEES 32

typedef struct {
    Row *row, *outer; /* `outer` is the function's next call further out */
    bool relayed;
} Running;

static Event events[BATCH];
Feed feed = {.next = events, .end = events + BATCH};
static Running *running;
static size_t depth, capacity, unheard;
static Table rows; /* by function and label */

typedef struct {
    int64_t calls, primitive;
} Counts;

/* By caller and callee: what to take off yappi's counts in this checkpoint, and in the next. */
static Table pauses, advances;

static Row *new_row(uintptr_t first, uintptr_t label)
{
    static int32_t numbers;
    Row *row = table_get_or_add(&rows, first, label, sizeof(Row));
    if (row) {
        row->number = numbers++;
        row->label = label;
        snprintf(row->name, sizeof row->name, "%d", row->number);
        row->definition.ml_name = row->name;
    }
    return row;
}

static void introduce(Row *caller, Row *callee)
{
    callee->first_caller = caller;
    if (++caller->callees <= DIRECT_CALLEES)
        return;
    /* Relays grow with their number, which keeps both lists near the square root. */
    if (!caller->newest_relay || caller->newest_relay->callees >= DIRECT_CALLEES + caller->relays) {
        if (!(caller->newest_relay = new_row((uintptr_t)caller, (uintptr_t)caller->relays++)))
            return;
        caller->newest_relay->first_caller = caller;
    }
    callee->relay = caller->newest_relay;
    callee->relay->callees++;
}

static Row *row_for(const Event *event, Row *caller)
{
    Function *function = event->function;
    Row *outer = function->running_row, *row = function->recent_row;
    if (outer && outer->tag == event->tag)
        return outer;
    uintptr_t label = (uintptr_t)(outer != NULL) << 48 | (uintptr_t)event->role << 32 | (uint32_t)event->tag;
    if (likely(row && row->label == label))
        return row;
    if (!(row = table_get(&rows, (uintptr_t)function, label)) && (row = new_row((uintptr_t)function, label))) {
        row->function = function;
        row->tag = event->tag;
        row->role = event->role;
        row->enclosed = outer;
        if (caller)
            introduce(caller, row);
    }
    return function->recent_row = row;
}

static void tell_of_call(Row *row)
{
    feed.rows_heard += !row->heard;
    row->heard = true;
    tell_yappi(PyTrace_C_CALL, &row->definition);
}

static void enter(const Event *event)
{
    Running *room = depth < capacity ? running : enlarge(running, &capacity, sizeof(Running));
    running = room ? room : running;
    Row *caller = depth ? running[depth - 1].row : NULL, *row = room && !unheard ? row_for(event, caller) : NULL;
    if (unlikely(!row)) {
        unheard++;
        return;
    }
    bool relayed = row->relay && row->first_caller == caller;
    running[depth++] = (Running){row, row->function->running_row, relayed};
    row->function->running_row = row;
    row->running++;
    if (relayed)
        tell_of_call(row->relay);
    tell_of_call(row);
}

static void leave(const Event *event)
{
    if (unlikely(unheard)) {
        unheard--;
        return;
    }
    Running call = running[--depth];
    call.row->function->running_row = call.outer;
    call.row->running--;
    tell_yappi(PyTrace_C_RETURN, &call.row->definition);
    if (call.relayed)
        tell_yappi(PyTrace_C_RETURN, &call.row->definition);
    if (event->move == LEAVE)
        return;
    Row *caller = depth ? running[depth - 1].row : NULL;
    Table *table = event->move == PAUSE ? &pauses : &advances;
    Counts *counts = table_get_or_add(table, (uintptr_t)caller, (uintptr_t)call.row, sizeof(Counts));
    if (counts) {
        counts->calls++;
        counts->primitive += !call.row->running;
    }
}

void feed_replay(void)
{
    for (const Event *event = events; event < feed.next; event++) {
        yappi_clock += event->elapsed;
        (event->move == ENTER ? enter : leave)(event);
    }
    feed.next = events;
}

static void start_afresh(void)
{
    if (feed.rows_heard)
        clear_yappi();
    FOR_EACH_SLOT(slot, rows)
        ((Row *)slot->value)->heard = false;
    feed.rows_heard = 0;
    table_free(&pauses);
    pauses = advances;
    advances = (Table){0};
}

void feed_add_to_checkpoint(void)
{
    feed_replay();
    PyObject *heard = checkpoint_list("yappi_rows"), *relays = checkpoint_list("relays");
    PyObject *excess = checkpoint_list("pauses"), *stats = checkpoint_list("yappi_stats");
    if (!feed.rows_heard || !stats)
        return;
    FOR_EACH_SLOT(slot, rows) {
        Row *row = slot->value;
        if (row->heard && row->function)
            checkpoint_append(heard, "iOiii", row->number, role_name(row->role), row->tag,
                              checkpoint_function(row->function), row->enclosed);
        else if (row->heard)
            checkpoint_append(relays, "ii", row->number, row->first_caller->number);
    }
    FOR_EACH_SLOT(slot, pauses) {
        const Row *caller = (Row *)slot->first, *callee = (Row *)slot->second;
        const Counts *counts = slot->value;
        checkpoint_append(excess, "iiLL", caller ? caller->number : -1, callee->number, (long long)counts->calls,
                          (long long)counts->primitive);
    }
    read_yappi(stats);
    start_afresh();
}

void feed_reset(void)
{
    feed_replay();
    table_free(&advances);
    start_afresh();
}
