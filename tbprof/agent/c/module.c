/* tbprof.agent._tracer: what the engines call. */
#include "shims/arrivals.h"
#include "shims/audit.h"
#include "recorder/checkpoint.h"
#include "recorder/gil.h"
#include "tracer/hooks.h"
#include "recorder/kept.h"
#include "shims/line_relay.h"
#include "shims/main_thread.h"
#include "shims/untraced.h"
#include "yappi/link.h"

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords)
{
    static char *names[] = {"label_variable", "profiler_tag", "startup_tag", "package_folder", "find_role", "max_stacks",
                            "clock_source", "sample_interval", "corrects", "yappi_clock", NULL};
    PyObject *variable, *folder, *find_role;
    int source, corrects;
    Py_ssize_t cap;
    long long interval;
    const char *yappi_clock;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!iiUOniLpz", names, &PyContextVar_Type, &variable,
                                     &tracer.profiler_tag, &tracer.startup_tag, &folder, &find_role, &cap, &source,
                                     &interval, &corrects, &yappi_clock))
        return NULL;
    if (cap < 1 || cap > INT32_MAX / 2)
        return PyErr_Format(PyExc_ValueError, "cannot keep %zd stacks", cap);
    if (!tree_start((size_t)cap) || !functions_start(folder))
        return PyErr_NoMemory();
    Py_XSETREF(tracer.label_variable, Py_NewRef(variable));
    Py_XSETREF(tracer.find_role, Py_NewRef(find_role));
    tracer.corrects = corrects;
    tracer.feeds_yappi = yappi_clock;
    feed.cpu_only = yappi_clock && strcmp(yappi_clock, "cpu") == 0;
    clock_start((ClockSource)source);
    start_sampling(interval);
    tracer.running = true;
    /* Now, because finding the role inside a hook would swallow a KeyboardInterrupt in the main thread. */
    stack_of_thread();
    Py_RETURN_NONE;
}

static PyObject *stop(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    if (tracer.running) {
        for (Stack *stack = tracer.all_stacks; stack; stack = stack->next)
            if (stack->top > stack->calls)
                catch_up(stack);
        tracer.stopped_at = clock_ticks();
        if (tracer.feeds_yappi)
            feed_finish();
    }
    tracer.running = false;
    tracer.thread = 0;
    Py_RETURN_NONE;
}

static PyObject *reset(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    feed_reset();
    for (Stack *stack = tracer.all_stacks; stack; stack = stack->next) {
        for (Call *call = stack->calls; call <= stack->top; call++) {
            call->counted = false;
            call->inherited = true;
        }
        stack->fed = stack->clock;
        restart_clocks(stack);
    }
    tree_reset();
    awaits_reset();
    kept_reset();
    checkpoints_reset();
    table_free(&gil_holders);
    stall_count = 0;
    Py_RETURN_NONE;
}

static PyObject *set_default_tag(PyObject *Py_UNUSED(module), PyObject *args)
{
    int tag;
    if (!PyArg_ParseTuple(args, "i", &tag))
        return NULL;
    tracer.default_tag = tag;
    tracer.ready_at = tag == tracer.startup_tag ? 0 : clock_ticks();
    Py_RETURN_NONE;
}

static PyObject *relabel(PyObject *Py_UNUSED(module), PyObject *args)
{
    int old, new;
    if (!PyArg_ParseTuple(args, "ii", &old, &new))
        return NULL;
    for (Stack *stack = tracer.all_stacks; stack && tracer.running; stack = stack->next)
        stack_relabel(stack, NULL, old, new, false);
    Py_RETURN_NONE;
}

static PyObject *count_stacks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromSize_t(tracer.running ? node_count : 0);
}

static PyObject *shortages(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return Py_BuildValue("NN", PyBool_FromLong(tree_is_full), PyBool_FromLong(out_of_memory));
}

static PyObject *read_ticks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromLongLong(clock_ticks());
}

static PyObject *tick_length(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyFloat_FromDouble(nanoseconds_per_tick);
}

static PyObject *swap_stack(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *capsule;
    int to_child;
    return PyArg_ParseTuple(args, "Op", &capsule, &to_child) ? stack_swap(capsule, to_child) : NULL;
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

static PyObject *advance_script(PyObject *Py_UNUSED(module), PyObject *args)
{
    long long wall, cpu;
    if (!PyArg_ParseTuple(args, "LL", &wall, &cpu))
        return NULL;
    clock_advance_script(wall, cpu);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"start", (PyCFunction)(void (*)(void))start, METH_VARARGS | METH_KEYWORDS, "Begin to take events from the hooks."},
    {"stop", stop, METH_NOARGS, "Ignore all further events."},
    {"reset", reset, METH_NOARGS, "Forget all figures, but not the running stacks. For a process with one thread."},
    {"set_default_tag", set_default_tag, METH_VARARGS, "The tag to use while the variable is not set."},
    {"relabel", relabel, METH_VARARGS, "relabel(old, new): running calls with the one tag go on under the other."},
    {"checkpoint", take_checkpoint, METH_O, "checkpoint(suspended_frames) -> lists of rows, by name"},
    {"count_stacks", count_stacks, METH_NOARGS, "The number of distinct stacks so far, or 0 once stopped."},
    {"shortages", shortages, METH_NOARGS, "shortages() -> (a stack did not fit under the cap, memory ran out)"},
    {"swap_stack", swap_stack, METH_VARARGS, "swap_stack(stack, to_child): go on in a greenlet's. Returns the old one."},
    {"name_code", name_code, METH_VARARGS, "name_code(code, name): for code that lacks a qualified name."},
    {"begin_account", begin_account, METH_O, "begin_account(tag) -> account"},
    {"rename_account", rename_account, METH_VARARGS, "rename_account(account, tag) -> account"},
    {"end_account", end_account, METH_VARARGS, "end_account(account, start, duration) -> (work, wait, cost, gil, gc)"},
    {"note_collection", note_collection, METH_VARARGS, "For gc.callbacks."},
    {"watch_gil", watch_gil, METH_NOARGS, "Time waits for the GIL from now on. False where that cannot be done."},
    {"claim_thread", claim_thread, METH_NOARGS, "Waiting for this thread to let go of the GIL is a cost of profiling."},
    {"open_memory_file", open_memory_file, METH_NOARGS, "The descriptor of a new file that is on no disk."},
    {"connect_yappi", connect_yappi, METH_O, "connect_yappi(module): start it on our clock. False if the self-test fails."},
    {"read_ticks", read_ticks, METH_NOARGS, "The wall clock."},
    {"tick_length", tick_length, METH_NOARGS, "In nanoseconds."},
    {"pace_now", pace_now, METH_NOARGS, "The ticks that a fixed small job takes just now."},
    {"set_costs", set_costs, METH_VARARGS, "set_costs((outside, inside) in paces for each kind, bytecode share, its reach)"},
    {"forget_costs", forget_costs, METH_NOARGS, "Take nothing off the times from now on."},
    {"cost_of_a_call", cost_of_a_call, METH_NOARGS, "The nanoseconds taken off for a Python call, just now."},
    {"advance_script", advance_script, METH_VARARGS, "advance_script(wall, cpu): move the scripted clocks on."},
    {"note_arrivals", note_arrivals, METH_VARARGS, "note_arrivals(number): call once Python handles this signal."},
    {"arrived_signal", arrived_signal, METH_NOARGS, "The last noted signal to reach this process, or 0."},
    {"relay_audit", relay_audit, METH_VARARGS, "relay_audit(hook, traced, event, arguments): call the audit hook."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, .m_name = "tbprof.agent._tracer", .m_size = -1, .m_methods = methods,
};

PyMODINIT_FUNC PyInit__tracer(void)
{
    PyObject *module = PyType_Ready(&AccountType) < 0 ? NULL : PyModule_Create(&definition);
    if (module && (hooks_add_to(module) < 0 || line_relay_add_to(module) < 0 || untraced_add_to(module) < 0 ||
                   main_thread_add_to(module) < 0 || PyModule_AddStringConstant(module, "VERSION", TBPROF_VERSION) < 0 ||
                   PyModule_AddIntMacro(module, SOURCE_MONOTONIC) < 0 ||
                   PyModule_AddIntMacro(module, SOURCE_TSC) < 0 || PyModule_AddIntMacro(module, SOURCE_SCRIPTED) < 0))
        Py_CLEAR(module);
    return module;
}
