#include "tracer/source.h"

#include "recorder/control.h"
#include "tracer/hooks.h"

static Lane *lane_of_thread(bool may_make_one)
{
    return (Lane *)(id_of_this_thread() == tracer.thread ? tracer.stack : stack_of_thread(may_make_one));
}

static void catch_up_lane(Lane *lane)
{
    Stack *stack = (Stack *)lane;
    if (stack->top > stack->calls)
        catch_up(stack);
}

static void skip_to_now(Lane *lane)
{
    resume_clock((Stack *)lane);
}

static bool runs_program(const Lane *lane)
{
    return ((const Stack *)lane)->top->visible;
}

static int32_t tag_now(const Lane *lane)
{
    const Stack *stack = (const Stack *)lane;
    return stack->top > stack->calls ? stack->top->tag : recorder.default_tag;
}

static Node *node_now(Lane *lane)
{
    return stack_node((Stack *)lane);
}

static void relabel(Lane *lane, const Account *account, int32_t old, int32_t new, bool wholly)
{
    relabel_calls((Stack *)lane, account, old, new, wholly);
}

static void list_running(Lane *lane, void (*note)(Node *))
{
    Stack *stack = (Stack *)lane;
    stack_node(stack);
    for (Call *call = stack->top; call > stack->calls; call--)
        if (has_own_node(call) && !call->inherited)
            note(call->charged);
}

static void add_to_checkpoint(void)
{
    if (tracer.feeds_yappi)
        feed_running_calls(ADVANCE);
    feed_add_to_checkpoint();
}

static void ignore_events(void)
{
    tracer.running = tracer.feeds_yappi = false;
    tracer.thread = 0;
}

static void stop(void)
{
    if (tracer.feeds_yappi)
        feed_running_calls(LEAVE);
    ignore_events();
}

static void reset(void)
{
    feed_select(NULL);
    feed_reset();
    FOR_EACH_STACK(stack) {
        for (Call *call = stack->calls; call <= stack->top; call++) {
            call->counted = false;
            call->inherited = true;
        }
        stack->fed = stack->lane.clock;
        restart_clocks(stack);
    }
}

static void forget(void)
{
    feed_select(NULL);
    feed_reset();
    ignore_events();
    stacks_retire();
}

static const Source source = {
    lane_of_thread, catch_up_lane,     skip_to_now, runs_program, tag_now, node_now, relabel,
    list_running,   add_to_checkpoint, stop,        reset,        .forget = forget,
};

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords)
{
    static char *names[] = {"label_variable", "profiler_tag", "startup_tag", "package_folder", "find_role", "max_stacks",
                            "clock_source", "sample_interval", "corrects", "yappi_clock", "this_thread_only", NULL};
    RecorderSettings settings;
    PyObject *find_role;
    int corrects, this_thread_only = false;
    long long interval;
    const char *yappi_clock;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!iiUOniLpz|p", names, &PyContextVar_Type, &settings.label_variable,
                                     &settings.profiler_tag, &settings.startup_tag, &settings.package_folder, &find_role,
                                     &settings.max_stacks, &settings.clock_source, &interval, &corrects, &yappi_clock,
                                     &this_thread_only) ||
        !recorder_start(&source, &settings))
        return NULL;
    Py_XSETREF(tracer.find_role, Py_NewRef(find_role));
    tracer.corrects = corrects;
    tracer.feeds_yappi = yappi_clock;
    tracer.feeds_cpu_only = yappi_clock && strcmp(yappi_clock, "cpu") == 0;
    tracer.only_thread = this_thread_only ? id_of_this_thread() : 0;
    start_sampling(interval);
    tracer.running = true;
    /* Now, because finding the role inside a hook would swallow a KeyboardInterrupt in the main thread. */
    stack_of_thread(true);
    Py_RETURN_NONE;
}

static PyObject *swap_stack(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *capsule;
    int to_child;
    return PyArg_ParseTuple(args, "Op", &capsule, &to_child) ? stack_swap(capsule, to_child) : NULL;
}

static PyObject *count_unsaved_rows(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromSize_t(feed.rows_heard);
}

static PyMethodDef methods[] = {
    {"start", (PyCFunction)(void (*)(void))start, METH_VARARGS | METH_KEYWORDS, "Begin a recording of the hooks' events."},
    {"swap_stack", swap_stack, METH_VARARGS, "swap_stack(stack, to_child): go on in a greenlet's. Returns the old one."},
    {"count_unsaved_rows", count_unsaved_rows, METH_NOARGS, "How many rows yappi has for the next checkpoint."},
    {"pace_now", pace_now, METH_NOARGS, "The ticks that a fixed small job takes just now."},
    {"set_costs", set_costs, METH_VARARGS,
     "set_costs(kinds, bytecode_share, gap_reach, line_reach): each kind is (traced, untraced, share_inside), in paces."},
    {"forget_costs", forget_costs, METH_NOARGS, "Take nothing off the times from now on."},
    {"cost_of_a_call", cost_of_a_call, METH_NOARGS, "The nanoseconds taken off for a Python call, just now."},
    {NULL, NULL, 0, NULL},
};

int tracer_add_to(PyObject *module)
{
    return !costs_prepare() || hooks_add_to(module) < 0 ? -1 : PyModule_AddFunctions(module, methods);
}
