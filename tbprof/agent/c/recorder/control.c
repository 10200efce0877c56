#include "recorder/control.h"

#include "recorder/awaits.h"
#include "recorder/checkpoint.h"
#include "recorder/collections.h"
#include "recorder/gil.h"
#include "recorder/kept.h"
#include "recorder/steps.h"

static void forget_figures(void)
{
    kept_reset();
    checkpoints_reset();
    table_free(&gil_holders);
    stall_count = 0;
}

static void forget_recording(void)
{
    recorder.running = false;
    if (recorder.source && recorder.source->forget)
        recorder.source->forget();
    awaits_forget_all();
    accounts_abandon();
    forget_figures();
    tree_free();
}

bool recorder_start(const Source *source, const RecorderSettings *settings)
{
    if (settings->max_stacks < 1 || settings->max_stacks > INT32_MAX / 2)
        return PyErr_Format(PyExc_ValueError, "cannot keep %zd stacks", settings->max_stacks);
    forget_recording();
    out_of_memory = false;
    if (!tree_start((size_t)settings->max_stacks) || !functions_start(settings->package_folder))
        return PyErr_NoMemory();
    Py_XSETREF(recorder.label_variable, Py_NewRef(settings->label_variable));
    recorder.profiler_tag = settings->profiler_tag;
    recorder.startup_tag = settings->startup_tag;
    recorder.source = source;
    clock_start((ClockSource)settings->clock_source);
    return recorder.running = true;
}

static PyObject *stop(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    if (!recorder.running)
        Py_RETURN_NONE;
    for (Lane *lane = recorder.lanes; lane; lane = lane->next)
        recorder.source->catch_up(lane);
    recorder.stopped_at = clock_ticks();
    if (recorder.source->stop)
        recorder.source->stop();
    recorder.running = false;
    Py_RETURN_NONE;
}

static PyObject *reset(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    if (recorder.running && recorder.source->reset)
        recorder.source->reset();
    tree_reset();
    awaits_reset();
    forget_figures();
    Py_RETURN_NONE;
}

static PyObject *forget(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    forget_recording();
    Py_RETURN_NONE;
}

static PyObject *set_default_tag(PyObject *Py_UNUSED(module), PyObject *args)
{
    int tag;
    if (!PyArg_ParseTuple(args, "i", &tag))
        return NULL;
    recorder.default_tag = tag;
    recorder.ready_at = tag == recorder.startup_tag ? 0 : clock_ticks();
    Py_RETURN_NONE;
}

static PyObject *relabel(PyObject *Py_UNUSED(module), PyObject *args)
{
    int old, new;
    if (!PyArg_ParseTuple(args, "ii", &old, &new))
        return NULL;
    for (Lane *lane = recorder.lanes; lane && recorder.running; lane = lane->next)
        recorder.source->relabel(lane, NULL, old, new, false);
    Py_RETURN_NONE;
}

static PyObject *change_label(PyObject *const *args, Py_ssize_t count, bool enters)
{
    if (count != 2)
        return PyErr_Format(PyExc_TypeError, "give a context variable, and a label or a token");
    if (recorder.running && recorder.source->label_changes)
        recorder.source->label_changes();
    PyObject *result = enters ? PyContextVar_Set(args[0], args[1]) : PyContextVar_Reset(args[0], args[1]) ? NULL : Py_NewRef(Py_None);
    if (result && recorder.running && recorder.source->label_changed)
        recorder.source->label_changed(enters);
    return result;
}

static PyObject *enter_label(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count)
{
    return change_label(args, count, true);
}

static PyObject *leave_label(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count)
{
    return change_label(args, count, false);
}

static PyObject *count_stacks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromSize_t(recorder.running ? node_count : 0);
}

static PyObject *shortages(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return Py_BuildValue("NNN", PyBool_FromLong(tree_is_full), PyBool_FromLong(functions_are_full),
                         PyBool_FromLong(out_of_memory));
}

static PyObject *read_ticks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromLongLong(clock_ticks());
}

static PyObject *tick_length(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyFloat_FromDouble(nanoseconds_per_tick);
}

static PyObject *watch_gil(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyBool_FromLong(gil_watch());
}

static PyObject *claim_thread(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    gil_note_thread(NULL);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"stop", stop, METH_NOARGS, "Record nothing more. The figures stay, for a last checkpoint."},
    {"reset", reset, METH_NOARGS, "Forget all figures, but not what is running. For a process with one thread."},
    {"forget", forget, METH_NOARGS, "Stop, and free the recording's memory."},
    {"set_default_tag", set_default_tag, METH_VARARGS, "The tag to use while the variable is not set."},
    {"relabel", relabel, METH_VARARGS, "relabel(old, new): running calls with the one tag go on under the other."},
    {"enter_label", (PyCFunction)(void (*)(void))enter_label, METH_FASTCALL, "enter_label(variable, label) -> token"},
    {"leave_label", (PyCFunction)(void (*)(void))leave_label, METH_FASTCALL, "leave_label(variable, token)"},
    {"checkpoint", take_checkpoint, METH_O, "checkpoint(suspended_frames) -> lists of rows, by name"},
    {"count_stacks", count_stacks, METH_NOARGS, "The number of distinct stacks so far, or 0 once stopped."},
    {"shortages", shortages, METH_NOARGS, "shortages() -> (out of stacks, out of functions, out of memory)"},
    {"name_code", name_code, METH_VARARGS, "name_code(code, name): for code that lacks a qualified name."},
    {"begin_account", begin_account, METH_O, "begin_account(tag) -> account"},
    {"nest_account", nest_account, METH_VARARGS, "nest_account(inner, outer): the outer gets the inner's time too."},
    {"rename_account", rename_account, METH_VARARGS, "rename_account(account, tag) -> account"},
    {"note_queue", note_queue, METH_VARARGS, "note_queue(account, began_ago, ended_ago): its waits then were in a queue."},
    {"end_account", end_account, METH_VARARGS, "end_account(account, start, duration, delay) -> (work, wait, cost, gil, gc)"},
    {"note_collection", note_collection, METH_VARARGS, "For gc.callbacks."},
    {"take_collections", take_collections, METH_NOARGS, "take_collections() -> [(generation, thread, start, duration, freed)]"},
    {"watch_gil", watch_gil, METH_NOARGS, "Time waits for the GIL from now on. False where that cannot be done."},
    {"claim_thread", claim_thread, METH_NOARGS, "Waiting for this thread to let go of the GIL is a cost of profiling."},
    {"read_ticks", read_ticks, METH_NOARGS, "The wall clock."},
    {"tick_length", tick_length, METH_NOARGS, "In nanoseconds."},
    {NULL, NULL, 0, NULL},
};

int recorder_add_to(PyObject *module)
{
    bool failed = PyType_Ready(&AccountType) < 0 || PyModule_AddIntMacro(module, MOST_FUNCTIONS) < 0 ||
                  PyModule_AddIntMacro(module, MOST_WITHOUT_A_FILE) < 0 || PyModule_AddIntMacro(module, SOURCE_MONOTONIC) < 0 ||
                  PyModule_AddIntMacro(module, SOURCE_TSC) < 0 || PyModule_AddIntMacro(module, SOURCE_SCRIPTED) < 0;
    return failed ? -1 : PyModule_AddFunctions(module, methods);
}
