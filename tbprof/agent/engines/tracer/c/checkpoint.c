#include "checkpoint.h"

#include "awaits.h"

static bool append(PyObject *list, PyObject *item)
{
    bool added = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return added;
}

static long long nanoseconds(int64_t ticks)
{
    /* Counters on different cores can disagree by a few ticks. */
    return ticks > 0 ? (long long)((double)ticks * nanoseconds_per_tick + 0.5) : 0;
}

static bool has_news(const Node *node)
{
    return node->calls || node->resumptions || node->wall || node->awaiting;
}

/* Bring the calls that are still running up to now, and list the index of each one's node. */
static bool list_running(PyObject *running, PyObject *suspended)
{
    for (Stack *stack = tracer.all_stacks; stack; stack = stack->next) {
        if (stack->top == stack->calls)
            continue;
        if (tracer.running)
            charge(stack);
        for (Call *call = stack->top; call > stack->calls; call--)
            if (call->counted && !append(running, PyLong_FromSsize_t(call->charged - nodes)))
                return false;
    }
    for (Py_ssize_t index = 0; index < PyList_GET_SIZE(suspended); index++) {
        Node *node = awaits_resume((PyFrameObject *)PyList_GET_ITEM(suspended, index), tracer.stopped_at);
        if (node && !append(running, PyLong_FromSsize_t(node - nodes)))
            return false;
    }
    return true;
}

static Node *listed_node(PyObject *running, Py_ssize_t index)
{
    return &nodes[PyLong_AsSsize_t(PyList_GET_ITEM(running, index))];
}

/* Nodes are numbered as they are first written, so that a forked child writes only those that it uses. */
static bool list_news(PyObject *fresh, PyObject *costs)
{
    for (size_t index = node_count; index-- > 0;) {
        Node *node = &nodes[index];
        node->wanted = node->parent && (node->wanted || has_news(node));
        if (node->wanted && node->number < 0)
            node->parent->wanted = true;
    }
    for (Node *node = nodes; node < nodes + node_count; node++) {
        if (!node->wanted)
            continue;
        node->wanted = false;
        if (node->number < 0) {
            /* Only a node just below a root names the role. The others have their parent's. */
            PyObject *role = node->depth == 1 ? node->parent->function : Py_None;
            if (!append(fresh, Py_BuildValue("iOiO", node->parent->number, node->function, node->tag, role)))
                return false;
            node->number = nodes_written++;
        }
        if (has_news(node)) {
            long long calls = node->calls, entries = calls + node->resumptions;
            if (!append(costs, Py_BuildValue("iLLLLL", node->number, calls, entries, nanoseconds(node->wall),
                                             nanoseconds(node->waited), nanoseconds(node->awaiting))))
                return false;
            node->calls = node->resumptions = node->wall = node->waited = node->awaiting = 0;
        }
    }
    return true;
}

static bool fill(PyObject *fresh, PyObject *costs, PyObject *running, PyObject *suspended)
{
    if (!list_running(running, suspended))
        return false;
    for (Py_ssize_t index = 0; index < PyList_GET_SIZE(running); index++)
        listed_node(running, index)->wanted = true;
    if (!list_news(fresh, costs))
        return false;
    for (Py_ssize_t index = 0; index < PyList_GET_SIZE(running); index++) {
        PyObject *number = PyLong_FromLong(listed_node(running, index)->number);
        if (!number || PyList_SetItem(running, index, number) < 0)
            return false;
    }
    return true;
}

PyObject *take_checkpoint(PyObject *suspended)
{
    clock_refine();
    /* A collection could run finalizers, and through them other threads, in the middle of the walk. */
    int collecting = PyGC_Disable();
    PyObject *fresh = PyList_New(0), *costs = PyList_New(0), *running = PyList_New(0), *result = NULL;
    if (fresh && costs && running && fill(fresh, costs, running, suspended))
        result = Py_BuildValue("OOOL", fresh, costs, running, (long long)calls_past_cap);
    Py_XDECREF(fresh);
    Py_XDECREF(costs);
    Py_XDECREF(running);
    if (collecting)
        PyGC_Enable();
    return result;
}
