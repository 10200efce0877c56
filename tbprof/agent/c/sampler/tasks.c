#include "sampler/tasks.h"

#include "common/peek.h"
#include "recorder/awaits.h"

#define LONGEST_CHAIN 1000

static struct {
    PyObject *self, *coroutine, *future, *awaited_by_coroutine, *awaited_by_generator, *awaited_by_async_generator, *account, *state;
} names;

bool tasks_start(void)
{
    const char *const spellings[] = {"__self__", "_coro", "_fut_waiter", "cr_await", "gi_yieldfrom", "ag_await", "account", "_state"};
    PyObject **name = (PyObject **)&names;
    for (size_t index = 0; index < sizeof spellings / sizeof *spellings; index++)
        if (!name[index] && !(name[index] = PyUnicode_InternFromString(spellings[index])))
            return false;
    return true;
}

/* Borrowed, or NULL. Only for attributes that their owner keeps alive, and that take no Python to read. */
static PyObject *attribute(PyObject *owner, PyObject *name)
{
    PyObject *descriptor = find_in_type(Py_TYPE(owner), name), *value = NULL;
    if (descriptor && (Py_IS_TYPE(descriptor, &PyGetSetDescr_Type) || Py_IS_TYPE(descriptor, &PyMemberDescr_Type)) &&
        !(value = Py_TYPE(descriptor)->tp_descr_get(descriptor, owner, (PyObject *)Py_TYPE(owner))))
        PyErr_Clear();
    Py_XDECREF(value);
    return value == Py_None ? NULL : value;
}

/* A task gives its loop one of its own methods. nest_asyncio puts tasks that are written in Python in place. */
static PyObject *field_of_task(PyObject *callback, PyObject *name)
{
    PyObject *task = PyCFunction_Check(callback) ? ((PyCFunctionObject *)callback)->m_self : attribute(callback, names.self);
    if (!task || !PyMethod_Check(callback))
        return task ? attribute(task, name) : NULL;
    const char *type = Py_TYPE(task)->tp_name;
    PyObject *value = type[0] == 'T' && strcmp(type, "Task") == 0 ? PyObject_GenericGetAttr(task, name) : NULL;
    PyErr_Clear();
    Py_XDECREF(value);
    return value == Py_None ? NULL : value;
}

static bool has_frame(PyObject *object)
{
    return PyCoro_CheckExact(object) || PyGen_CheckExact(object) || PyAsyncGen_CheckExact(object);
}

static PyObject *awaited_by(PyObject *generator)
{
    return attribute(generator, PyCoro_CheckExact(generator)  ? names.awaited_by_coroutine
                                : PyGen_CheckExact(generator) ? names.awaited_by_generator
                                                              : names.awaited_by_async_generator);
}

static int find_generator(PyObject *referent, void *found)
{
    return has_frame(referent) && (*(PyObject **)found = referent);
}

/* The result of __await__() or __anext__() drives a coroutine, and says which only to the collector. */
static PyObject *wrapped_by(PyObject *awaitable)
{
    PyObject *found = NULL;
    if (PyObject_IS_GC(awaitable) && Py_TYPE(awaitable)->tp_traverse)
        Py_TYPE(awaitable)->tp_traverse(awaitable, find_generator, &found);
    return found;
}

/* For a frame of `unit.stepped`, which sends to a coroutine under the label of the unit in its list. */
static PyObject *stepped_by(const Frame *frame, Label *label)
{
    PyObject *steps = NULL;
    for (int index = 0; index < frame->code->co_nlocals; index++) {
        PyObject *local = local_of(frame, index);
        PyObject *account = local && PyList_CheckExact(local) && PyList_GET_SIZE(local) ? attribute(PyList_GET_ITEM(local, 0), names.account) : NULL;
        if (account)
            *label = label_of_value(account);
        steps = local && PyCoro_CheckExact(local) ? local : steps;
    }
    return steps;
}

/* Leaves the chain in `walk`, the innermost first. Returns how many of its frames bear the label. */
static size_t walk_down_from(PyObject *awaitable, Label *label)
{
    size_t unlabelled = 0;
    walk.count = 0;
    for (int links = 0; awaitable && links < LONGEST_CHAIN; links++) {
        Frame frame;
        if (!has_frame(awaitable)) {
            awaitable = wrapped_by(awaitable);
        } else if (!frame_of_generator(awaitable, &frame)) {
            break;
        } else if (PyGen_CheckExact(awaitable) && is_profilers(frame.code) && !awaited_by(awaitable)) {
            awaitable = stepped_by(&frame, label);
            unlabelled = walk.count;
        } else {
            walk_add(frame);
            awaitable = awaited_by(awaitable);
        }
    }
    /* A plain generator at the end is a future's __await__, which says less than the coroutine that awaits it. */
    while (walk.count && !(walk.frames[walk.count - 1].code->co_flags & CO_ASYNC))
        walk.count--;
    for (size_t low = 0, high = walk.count; low + 1 < high; low++, high--) {
        Frame outer = walk.frames[low];
        walk.frames[low] = walk.frames[high - 1];
        walk.frames[high - 1] = outer;
    }
    return walk.count > unlabelled ? walk.count - unlabelled : 0;
}

static bool was_cancelled(PyObject *future)
{
    PyObject *state = future ? attribute(future, names.state) : NULL;
    return state && PyUnicode_CheckExact(state) && PyUnicode_CompareWithASCIIString(state, "CANCELLED") == 0;
}

void task_resumes(Track *track, PyObject *callback)
{
    PyObject *coroutine = field_of_task(callback, names.coroutine);
    Await *await = coroutine ? await_of(coroutine) : NULL;
    /* A wait that is cancelled ends last, though nobody waited for it. */
    if (await && was_cancelled(field_of_task(callback, names.future)))
        await->wait.rank = AWAITS_OTHERS;
    /* A new coroutine may have the address of one that was abandoned. */
    if (await && has_frame(coroutine) && awaited_by(coroutine))
        await_end(await, track->lane.timed_until);
    else if (await)
        await_forget(coroutine);
}

static bool is_other_work(PyObject *future)
{
    const char *type = future ? Py_TYPE(future)->tp_name : "";
    return strcmp(type, "_asyncio.Task") == 0 || strcmp(type, "Task") == 0 || strcmp(type, "_GatheringFuture") == 0;
}

void task_suspends(Track *track, PyObject *callback)
{
    PyObject *coroutine = field_of_task(callback, names.coroutine);
    Frame outermost;
    if (!coroutine || !has_frame(coroutine) || !frame_of_generator(coroutine, &outermost))
        return;
    Label label = {track->tag, track->lane.run.account};
    size_t labelled = walk_down_from(coroutine, &label);
    if (!labelled || label.tag == recorder.profiler_tag)
        return;
    walk_up_from(top_frame_of(track->thread->state));
    Node *node = node_of_walk(track, label.tag, labelled);
    if (!node || !(node->function->flags & IS_COROUTINE))
        return;
    bool waits_for_others = node->function->flags & IS_COORDINATOR || is_other_work(field_of_task(callback, names.future));
    OpenWait wait = {.node = node, .since = track->lane.timed_until, .rank = waits_for_others ? AWAITS_OTHERS : AWAITS};
    await_forget(coroutine);
    await_begin((Await){wait, coroutine, outermost.code, label.account, .stands_for_chain = true});
}

/* Nothing tells of a task that is destroyed while it waits. */
static bool still_waits(const Await *await)
{
    PyObject head, *coroutine = (PyObject *)await->frame;
    Frame frame;
    return peek_object(&head, coroutine, sizeof head) && looks_alive(&head) && has_frame(&head) &&
           frame_of_generator(coroutine, &frame) && frame.code == await->code && awaited_by(coroutine);
}

void tasks_catch_up(size_t most)
{
    awaits_catch_up(still_waits, most);
}
