/* tbprof.agent._tracer: what the engines call. */
#include "arrivals.h"
#include "audit.h"
#include "checkpoint.h"
#include "for_yappi.h"
#include "hooks.h"
#include "pace.h"
#include "yappi_guard.h"

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *variable, *find_role;
    int own_tag, source;
    Py_ssize_t cap;
    if (!PyArg_ParseTuple(args, "O!iOni", &PyContextVar_Type, &variable, &own_tag, &find_role, &cap, &source))
        return NULL;
    if (cap < 1 || cap > INT32_MAX / 2)
        return PyErr_Format(PyExc_ValueError, "cannot keep %zd stacks", cap);
    if (!tree_start((size_t)cap))
        return PyErr_NoMemory();
    Py_XSETREF(tracer.tag_variable, Py_NewRef(variable));
    Py_XSETREF(tracer.find_role, Py_NewRef(find_role));
    tracer.own_tag = own_tag;
    clock_start((ClockSource)source);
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
                charge(stack);
        tracer.stopped_at = clock_ticks();
    }
    tracer.running = false;
    tracer.thread = 0;
    Py_RETURN_NONE;
}

static PyObject *reset(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    tree_reset();
    awaits_reset();
    for (Stack *stack = tracer.all_stacks; stack; stack = stack->next) {
        for (Call *call = stack->calls; call <= stack->top; call++)
            call->counted = false;
        stack_restart_clocks(stack);
    }
    Py_RETURN_NONE;
}

static PyObject *set_default_tag(PyObject *Py_UNUSED(module), PyObject *args)
{
    return PyArg_ParseTuple(args, "i", &tracer.default_tag) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *checkpoint(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *suspended;
    return PyArg_ParseTuple(args, "O!", &PyList_Type, &suspended) ? take_checkpoint(suspended) : NULL;
}

static PyObject *count_stacks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromSize_t(tracer.running ? node_count : 0);
}

static PyObject *swap_stack(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    return stack_swap(capsule);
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
    {"start", start, METH_VARARGS, "start(tag_variable, own_tag, find_role, max_stacks, clock_source)"},
    {"stop", stop, METH_NOARGS, "Ignore all further events."},
    {"reset", reset, METH_NOARGS, "Forget all figures, but not the running stacks. For a process with one thread."},
    {"set_default_tag", set_default_tag, METH_VARARGS, "The tag to use while the variable is not set."},
    {"checkpoint", checkpoint, METH_VARARGS, "checkpoint(suspended_frames) -> (nodes, costs, running, past_cap)"},
    {"count_stacks", count_stacks, METH_NOARGS, "The number of distinct stacks so far, or 0 once stopped."},
    {"swap_stack", swap_stack, METH_O, "Switch this thread to a greenlet's stack, and return the one it had."},
    {"advance_script", advance_script, METH_VARARGS, "advance_script(wall, cpu): move the scripted clocks on."},
    {"pace_now", pace_now, METH_NOARGS, "The ticks that a fixed small job takes just now."},
    {"pace_samples", pace_samples, METH_NOARGS, "pace_samples() -> (total, count) of those taken while tracing."},
    {"per_thread", per_thread, METH_O, "per_thread(function): a callback that asks again only on another thread."},
    {"variable_reader", variable_reader, METH_VARARGS, "variable_reader(variable, default): a callback for its value."},
    {"start_guarded", start_guarded, METH_O, "start_guarded(start): start yappi, and put the guard before its hook."},
    {"call_guarded", (PyCFunction)(void (*)(void))call_guarded, METH_FASTCALL,
     "call_guarded(function, *args): for a call that changes a thread's context or hook."},
    {"end_guard", end_guard, METH_NOARGS, "Keep all further events from yappi."},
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
    PyObject *module = PyModule_Create(&definition);
    if (module && (hooks_add_to(module) < 0 || PyModule_AddStringMacro(module, STAND_IN) < 0 ||
                   PyModule_AddIntMacro(module, SOURCE_MONOTONIC) < 0 ||
                   PyModule_AddIntMacro(module, SOURCE_TSC) < 0 || PyModule_AddIntMacro(module, SOURCE_SCRIPTED) < 0))
        Py_CLEAR(module);
    return module;
}
