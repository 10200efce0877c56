#include "recorder/checkpoint.h"

#include <stdarg.h>

#include "recorder/awaits.h"
#include "recorder/gil.h"
#include "recorder/kept.h"
#include "recorder/steps.h"

static int32_t functions_written, nodes_written;
/* Of the checkpoint being taken. Once it has failed, the exception stays set and nothing more is added. */
static PyObject *lists;

void checkpoint_append(PyObject *list, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *row = list && !PyErr_Occurred() ? Py_VaBuildValue(format, values) : NULL;
    va_end(values);
    if (row)
        PyList_Append(list, row);
    Py_XDECREF(row);
}

PyObject *checkpoint_list(const char *name)
{
    PyObject *list = PyErr_Occurred() ? NULL : PyList_New(0);
    bool kept = list && PyDict_SetItemString(lists, name, list) == 0;
    Py_XDECREF(list);
    return kept ? list : NULL;
}

static PyObject *new_functions, *new_nodes, *new_sites;

PyObject *role_name(uint16_t role)
{
    return role == UNKNOWN_ROLE ? Py_None : PyList_GET_ITEM(roles, role);
}

int checkpoint_function(Function *function)
{
    if (function->number < 0) {
        int flags = (function->flags & (IS_GENERATOR | IS_COROUTINE)) | function->passing_line << 8;
        checkpoint_append(new_functions, "OOii", function->name, function->path, function->line, flags);
        function->number = functions_written++;
    }
    return function->number;
}

static bool is_call(const Node *node)
{
    return node->function;
}

static int node_number(Node *leaf)
{
    Node **path = leaf->number < 0 && leaf->parent->number < 0 ? tree_path(leaf) : NULL;
    for (int32_t depth = path ? 1 : leaf->depth; leaf->number < 0; depth++) {
        Node *node = path ? path[depth] : leaf;
        if (node->number < 0) {
            int function = checkpoint_function(node->function);
            checkpoint_append(new_nodes, "iiiO", node->parent->number, function, node->tag, role_name(node->role));
            node->number = nodes_written++;
            int site = is_call(node->parent) ? node->parent->function->running_line : 0;
            if (site || node->function->running_line)
                checkpoint_append(new_sites, "iii", node->number, site, node->function->running_line);
        }
    }
    PyMem_RawFree(path);
    return leaf->number;
}

#define TIMES_FORMAT "LLLLLLLLL"
#define TIMES(times) \
    to_nanoseconds(times.wall), to_nanoseconds(times.waited), to_nanoseconds(times.awaiting), \
        to_nanoseconds(times.overlap), to_nanoseconds(times.gil), to_nanoseconds(times.gc), \
        to_nanoseconds(times.core), to_nanoseconds(times.queue), to_nanoseconds(times.overhead)

static PyObject *running;

static void note_running(Node *node)
{
    checkpoint_append(running, "i", node_number(node));
}

static void list_running(PyObject *suspended)
{
    running = checkpoint_list("running");
    for (Lane *lane = recorder.lanes; lane; lane = lane->next) {
        if (recorder.running)
            recorder.source->catch_up(lane);
        if (recorder.source->list_running)
            recorder.source->list_running(lane, note_running);
    }
    for (Py_ssize_t index = 0; index < PyList_GET_SIZE(suspended); index++) {
        Node *node = await_cut_short(PyList_GET_ITEM(suspended, index));
        if (node)
            note_running(node);
    }
}

static void list_costs(PyObject *costs)
{
    static const Times none;
    for (Node *node = nodes; node < nodes + node_count; node++) {
        if (node->calls || node->resumptions || memcmp(&node->times, &none, sizeof none)) {
            long long calls = node->calls, entries = calls + node->resumptions;
            checkpoint_append(costs, "iLL" TIMES_FORMAT, node_number(node), calls, entries, TIMES(node->times));
            node->calls = node->resumptions = 0;
            node->times = none;
        }
        if (node->has_new_site) {
            checkpoint_append(new_sites, "iii", node_number(node), node->site, node->line);
            node->has_new_site = false;
        }
    }
}

static void list_kept(PyObject *units)
{
    FOR_EACH_SLOT(slot, shelves) {
        for (int place = 0; place < KEPT_PLACES; place++) {
            Kept *kept = &((Shelf *)slot->value)->places[place];
            PyObject *rows = kept->parts && !PyErr_Occurred() ? PyList_New(0) : NULL;
            if (!rows)
                continue;
            for (Part *part = kept->parts; part < kept->parts + kept->part_count; part++)
                if (is_call(part->node))
                    checkpoint_append(rows, "i" TIMES_FORMAT, node_number(part->node), TIMES(part->times));
            const char *why = place == KEPT_FIRST ? "first" : place < KEPT_USUAL ? "slow" : "usual";
            checkpoint_append(units, "{sisLsLsssO}", "tag", (int)slot->first, "start", kept->start, "duration",
                              kept->duration, "why", why, "rows", rows);
            Py_DECREF(rows);
            PyMem_RawFree(kept->parts);
            kept->parts = NULL;
        }
    }
}

static void list_gil_holders(PyObject *holders)
{
    FOR_EACH_SLOT(slot, gil_holders)
        checkpoint_append(holders, "iOiOL", (int)(slot->first >> 16), role_name((uint16_t)slot->first),
                          (int)(slot->second >> 16), role_name((uint16_t)slot->second), to_nanoseconds(*(int64_t *)slot->value));
    table_free(&gil_holders);
}

static void list_stalls(PyObject *rows)
{
    int64_t now = clock_ticks();
    for (Stall *stall = stalls; stall < stalls + stall_count; stall++)
        if (is_call(stall->node))
            checkpoint_append(rows, "ikLL", node_number(stall->node), stall->thread,
                              to_nanoseconds(now - stall->ended + stall->length), to_nanoseconds(stall->length));
    stall_count = 0;
}

PyObject *take_checkpoint(PyObject *Py_UNUSED(module), PyObject *suspended)
{
    if (!PyList_Check(suspended))
        return PyErr_Format(PyExc_TypeError, "give a list of frames");
    clock_refine();
    /* A collection could run finalizers, and through them other threads, in the middle of the walk. */
    int collecting = PyGC_Disable();
    if ((lists = PyDict_New())) {
        new_functions = checkpoint_list("functions");
        new_nodes = checkpoint_list("nodes");
        new_sites = checkpoint_list("sites");
        list_running(suspended);
        list_costs(checkpoint_list("costs"));
        list_kept(checkpoint_list("kept_units"));
        list_gil_holders(checkpoint_list("gil_holders"));
        list_stalls(checkpoint_list("stalls"));
        if (recorder.source && recorder.source->add_to_checkpoint)
            recorder.source->add_to_checkpoint();
    }
    if (PyErr_Occurred())
        Py_CLEAR(lists);
    if (collecting)
        PyGC_Enable();
    return lists;
}

void checkpoints_reset(void)
{
    functions_written = nodes_written = 0;
    functions_forget_numbers();
}
