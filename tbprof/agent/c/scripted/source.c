#include "scripted/source.h"

#include "recorder/awaits.h"
#include "recorder/control.h"
#include "recorder/record.h"
#include "recorder/steps.h"

#define MOST_THREADS 8

typedef struct {
    Lane lane;
    Label label; /* with a reference to its account */
    Node *node;  /* NULL until the thread has been given something to do */
    Cause cause;
} Thread;

static Thread threads[MOST_THREADS];
static Thread *latest; /* stands for the calling thread */

static Lane *latest_lane(bool Py_UNUSED(may_make_one))
{
    return latest ? &latest->lane : NULL;
}

static void catch_up(Lane *lane)
{
    Thread *thread = (Thread *)lane;
    record_time(lane, thread->label, thread->node, thread->cause, clock_ticks());
}

static void skip_to_now(Lane *lane)
{
    lane->timed_until = clock_ticks();
}

static bool runs_program(const Lane *lane)
{
    return ((const Thread *)lane)->cause != CAUSE_PROFILER;
}

static int32_t tag_now(const Lane *lane)
{
    return ((const Thread *)lane)->label.tag;
}

static Node *node_now(Lane *lane)
{
    return ((Thread *)lane)->node;
}

static void relabel(Lane *lane, const Account *account, int32_t old, int32_t new, bool Py_UNUSED(wholly))
{
    Thread *thread = (Thread *)lane;
    if (thread->label.tag == old && (!account || thread->label.account == account)) {
        catch_up(lane);
        thread->label.tag = new;
        thread->node = tree_retag(thread->node, new);
    }
}

static void forget(void)
{
    for (Thread *thread = threads; thread < threads + MOST_THREADS; thread++) {
        if (thread->node)
            record_lane_end(&thread->lane);
        Py_CLEAR(thread->label.account);
        thread->node = NULL;
    }
    latest = NULL;
}

static const Source source = {latest_lane, catch_up, skip_to_now, runs_program, tag_now, node_now, relabel, .forget = forget};

static PyObject *start_script(PyObject *Py_UNUSED(module), PyObject *args)
{
    RecorderSettings settings = {.clock_source = SOURCE_SCRIPTED};
    bool started = PyArg_ParseTuple(args, "O!iiUn", &PyContextVar_Type, &settings.label_variable, &settings.profiler_tag,
                                    &settings.startup_tag, &settings.package_folder, &settings.max_stacks) &&
                   recorder_start(&source, &settings);
    return started ? Py_NewRef(Py_None) : NULL;
}

/* `codes` are the code objects of a stack, outermost first. */
static Node *find_stack(PyObject *role, PyObject *codes, int32_t tag)
{
    Node *node = recorder.running && recorder.source == &source && PyList_GET_SIZE(codes) ? tree_root(role) : NULL;
    for (Py_ssize_t index = 0; node && index < PyList_GET_SIZE(codes); index++) {
        PyCodeObject *code = (PyCodeObject *)PyList_GET_ITEM(codes, index);
        node = PyCode_Check(code) ? tree_find(node, function_of_code(code), tag) : NULL;
    }
    if (!node)
        PyErr_SetString(PyExc_ValueError, "this needs a started script, and a list of code objects that fits in the tree");
    return node;
}

static PyObject *script_thread(PyObject *Py_UNUSED(module), PyObject *args)
{
    unsigned number, cause;
    int in_step;
    PyObject *role, *value, *codes;
    if (!PyArg_ParseTuple(args, "IUOO!Ip", &number, &role, &value, &PyList_Type, &codes, &cause, &in_step))
        return NULL;
    if (number >= MOST_THREADS || cause >= CAUSES)
        return PyErr_Format(PyExc_ValueError, "there is no such thread, or no such cause");
    Thread *thread = &threads[number];
    Label label = label_of(value, &thread->label.account);
    Node *node = find_stack(role, codes, label.tag);
    if (!node)
        return NULL;
    if (thread->node)
        catch_up(&thread->lane);
    else
        lane_add(&thread->lane, node->role);
    if (in_step != thread->lane.step.running)
        (in_step ? step_begin : step_end)(&thread->lane);
    Py_XINCREF(label.account);
    Py_XDECREF(thread->label.account);
    *thread = (Thread){thread->lane, label, node, (Cause)cause};
    account_switch(&thread->lane, label.account);
    latest = thread;
    Py_RETURN_NONE;
}

static PyObject *script_await(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *task, *role, *value, *codes;
    if (!PyArg_ParseTuple(args, "OUOO!", &task, &role, &value, &PyList_Type, &codes))
        return NULL;
    Label label = label_of(value, &(Account *){NULL});
    OpenWait wait = {.node = find_stack(role, codes, label.tag), .since = clock_ticks(), .rank = AWAITS};
    if (!wait.node)
        return NULL;
    await_forget(task);
    return await_begin((Await){.wait = wait, .frame = task, .account = label.account}) ? Py_NewRef(Py_None) : PyErr_NoMemory();
}

static PyObject *script_resume(PyObject *Py_UNUSED(module), PyObject *task)
{
    Await *await = await_of(task);
    if (!await)
        return PyErr_Format(PyExc_ValueError, "that task is not suspended");
    await_end(await, clock_ticks());
    Py_RETURN_NONE;
}

static PyObject *advance_script(PyObject *Py_UNUSED(module), PyObject *args)
{
    long long wall, cpu;
    if (!PyArg_ParseTuple(args, "LL", &wall, &cpu))
        return NULL;
    clock_advance_script(wall, cpu);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"start_script", start_script, METH_VARARGS,
     "start_script(label_variable, profiler_tag, startup_tag, package_folder, max_stacks)"},
    {"script_thread", script_thread, METH_VARARGS,
     "script_thread(number, role, label, codes, cause, in_step): what the thread does from now on."},
    {"script_await", script_await, METH_VARARGS, "script_await(task, role, label, codes): any object can stand for a task."},
    {"script_resume", script_resume, METH_O, "script_resume(task)"},
    {"advance_script", advance_script, METH_VARARGS, "advance_script(wall, cpu): move the scripted clocks on."},
    {NULL, NULL, 0, NULL},
};

int scripted_add_to(PyObject *module)
{
    return PyModule_AddFunctions(module, methods);
}
