#include "recorder/collections.h"

#include "recorder/accounts.h"
#include "recorder/gil.h"

/* Young collections come by the thousand, and would drown the timeline. */
#define SHORTEST_LISTED_NANOSECONDS 100000
#define OLDEST_GENERATION 2

typedef struct {
    long generation, freed;
    unsigned long thread;
    long long start, duration;
} Collection;

static Collection *listed;
static size_t count, capacity;
static long long began; /* only one collection runs at a time */

static long figure(PyObject *details, const char *name)
{
    PyObject *value = PyDict_GetItemString(details, name);
    return value && PyLong_CheckExact(value) ? PyLong_AsLong(value) : 0;
}

static void add_to_timeline(bool starts, PyObject *details)
{
    long long now = monotonic_nanoseconds(), start = began;
    began = starts ? now : 0;
    if (starts || !start || now - start < SHORTEST_LISTED_NANOSECONDS)
        return;
    Collection *room = count < capacity ? listed : enlarge(listed, &capacity, sizeof(Collection));
    if (room) {
        listed = room;
        listed[count++] = (Collection){figure(details, "generation"), figure(details, "collected"),
                                       PyThread_get_thread_native_id(), start, now - start};
    }
}

/* This uses the lane's clock, which leaves out the cost of tracing any finalizers. */
static void add_to_stack(Lane *lane, bool starts)
{
    if (!starts && lane->clock_at_collection) {
        Times times = {.gc = lane->clock - lane->clock_at_collection};
        Node *node = recorder.source->node_now(lane);
        add_times(&node->times, &times);
        if (lane->run.account)
            parts_add(&lane->run.account->parts, node, &times);
    }
    lane->clock_at_collection = starts ? lane->clock : 0;
}

PyObject *note_collection(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *phase, *details;
    if (!PyArg_ParseTuple(args, "UO!", &phase, &PyDict_Type, &details))
        return NULL;
    bool starts = PyUnicode_CompareWithASCIIString(phase, "start") == 0;
    Lane *lane = recorder.running ? recorder.source->this_lane(false) : NULL;
    bool in_program = lane && recorder.source->runs_program(lane);
    if (in_program) {
        recorder.source->catch_up(lane);
        add_to_stack(lane, starts);
    }
    /* Whichever allocation sets a full collection off, the program's heap has made it due, and makes it long. */
    gil_is_held_for_program = starts && !in_program && figure(details, "generation") == OLDEST_GENERATION;
    add_to_timeline(starts, details);
    if (in_program)
        recorder.source->skip_to_now(lane);
    Py_RETURN_NONE;
}

PyObject *take_collections(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    /* Making the rows can set off a collection, which must not add to the array that is being read. */
    Collection *taken = listed;
    Py_ssize_t length = (Py_ssize_t)count;
    listed = NULL;
    count = capacity = 0;
    PyObject *rows = PyList_New(0);
    for (const Collection *each = taken; rows && each - taken < length; each++) {
        PyObject *row = Py_BuildValue("lkLLl", each->generation, each->thread, each->start, each->duration, each->freed);
        if (!row || PyList_Append(rows, row) < 0)
            Py_CLEAR(rows);
        Py_XDECREF(row);
    }
    PyMem_RawFree(taken);
    return rows;
}
