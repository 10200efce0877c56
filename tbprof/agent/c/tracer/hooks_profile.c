/* Python 3.10 and 3.11: the profile hook.
 *
 * A thread has only one. When the program sets its own, as cProfile does, that becomes a guest, to which ours passes
 * every event on. */
#include "tracer/hooks.h"

#if !HAS_MONITORING

#include "tracer/loops.h"

#define RESUMABLE (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR)

static bool with_builtins;
static Table guests; /* by thread state. An entry counts only while the hook is `on_shared_event` */
static _Thread_local bool guest_is_new;

static void on_call(Stack *stack, PyFrameObject *frame)
{
    PyCodeObject *code = code_of(frame);
    if ((code->co_flags & RESUMABLE) && has_run_before(frame, code))
        resume(stack, code, frame);
    else
        enter_python(stack, code, KIND_PYTHON);
}

/* When a frame that was thrown into gives a result, 3.11 goes on in the frame that awaits it without reporting that. */
static void wake_passed_caller(Stack *stack, PyFrameObject *frame, PyCodeObject *code, PyObject *value)
{
    Call *call = stack->top;
    if (!RESUMES_SILENTLY_AFTER_THROW || !value || call->code != code || likely(!call[-1].passed_frame))
        return;
    if (!is_suspended(frame) || strcmp(Py_TYPE(value)->tp_name, "async_generator_wrapped_value") == 0)
        call[-1].passed_frame = NULL;
}

static void on_return(Stack *stack, PyFrameObject *frame, PyObject *value)
{
    PyCodeObject *code = code_of(frame);
    if (code->co_flags & RESUMABLE)
        wake_passed_caller(stack, frame, code, value);
    if (code->co_flags & CO_ASYNC && value && is_suspended(frame))
        suspend(stack, code, frame, value);
    else
        leave_python(stack, code);
}

static int on_event(PyObject *Py_UNUSED(object), PyFrameObject *frame, int event, PyObject *argument)
{
    bool in_python = event == PyTrace_CALL || event == PyTrace_RETURN;
    Stack *stack = in_python || with_builtins ? current_stack() : NULL;
    if (!stack)
        return 0;
    if (event == PyTrace_CALL)
        on_call(stack, frame);
    else if (event == PyTrace_RETURN)
        on_return(stack, frame, argument);
    else if (event != PyTrace_C_CALL)
        leave_builtin(stack);
    else if (PyCFunction_Check(argument))
        enter_builtin(stack, argument, ((PyCFunctionObject *)argument)->m_ml);
    /* Without builtins, a loop that runs until a deadline could not be told from others. */
    if (with_builtins)
        watch_for_loop(stack);
    return 0;
}

static int on_shared_event(PyObject *object, PyFrameObject *frame, int event, PyObject *argument);

static bool is_hooked(PyThreadState *thread)
{
    return *profile_hook_of(thread) == on_event || *profile_hook_of(thread) == on_shared_event;
}

static Py_tracefunc guest_of(PyThreadState *thread)
{
    return *profile_hook_of(thread) == on_shared_event ? (Py_tracefunc)table_get(&guests, (uintptr_t)thread, 0) : NULL;
}

static void hook(PyThreadState *thread)
{
    Py_tracefunc guest = *profile_hook_of(thread);
    if (!is_hooked(thread) && (!guest || table_add(&guests, (uintptr_t)thread, 0, (void *)guest)))
        set_profile_hook(thread, guest ? on_shared_event : on_event);
}

static int on_shared_event(PyObject *object, PyFrameObject *frame, int event, PyObject *argument)
{
    PyThreadState *thread = PyThreadState_Get();
    Py_tracefunc guest = guest_of(thread);
    /* Without us, the guest would not hear of the return of the builtin that set it. */
    bool is_ours_alone = guest_is_new && event == PyTrace_C_RETURN;
    guest_is_new = false;
    on_event(object, frame, event, argument);
    int status = guest && !is_ours_alone ? guest(object, frame, event, argument) : 0;
    /* Python removes a hook that raises. */
    if (status < 0 && tracer.running)
        hook(thread);
    return status;
}

/* Builtins that set the hook. Their C functions are swapped, which the program cannot see. */
enum { SET_PROFILE, ENABLE, DISABLE, SETTERS };
static PyCFunction setters[SETTERS];

static PyObject *call_setter(int setter, PyObject *self, PyObject *argument, PyObject *keywords)
{
    PyThreadState *thread = PyThreadState_Get();
    bool was_alone = *profile_hook_of(thread) == on_event, was_hooked = is_hooked(thread);
    PyObject *result = setter == ENABLE ? ((PyCFunctionWithKeywords)(void (*)(void))setters[setter])(self, argument, keywords)
                                        : setters[setter](self, argument);
    if (was_hooked && tracer.running) {
        hook(thread);
        guest_is_new = was_alone && guest_of(thread);
    }
    return result;
}

static PyObject *set_profile(PyObject *self, PyObject *function)
{
    return call_setter(SET_PROFILE, self, function, NULL);
}

static PyObject *enable(PyObject *self, PyObject *args, PyObject *keywords)
{
    return call_setter(ENABLE, self, args, keywords);
}

static PyObject *disable(PyObject *self, PyObject *nothing)
{
    return call_setter(DISABLE, self, nothing, NULL);
}

static PyObject *share_hook_with(PyObject *Py_UNUSED(module), PyObject *builtin)
{
    static const PyMethodDef STAND_INS[SETTERS] = {
        [SET_PROFILE] = {"setprofile", set_profile, METH_O, NULL},
        [ENABLE] = {"enable", (PyCFunction)(void (*)(void))enable, METH_VARARGS | METH_KEYWORDS, NULL},
        [DISABLE] = {"disable", disable, METH_NOARGS, NULL},
    };
    PyMethodDef *definition = definition_of(builtin);
    for (int setter = 0; definition && setter < SETTERS; setter++) {
        const PyMethodDef *stand_in = &STAND_INS[setter];
        if (!setters[setter] && strcmp(definition->ml_name, stand_in->ml_name) == 0 && definition->ml_flags == stand_in->ml_flags) {
            setters[setter] = definition->ml_meth;
            definition->ml_meth = stand_in->ml_meth;
        }
    }
    Py_RETURN_NONE;
}

#define FOR_EACH_THREAD(thread) \
    for (PyThreadState *thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get()); thread; \
         thread = PyThreadState_Next(thread))

static PyObject *hook_thread(PyObject *Py_UNUSED(module), PyObject *builtins)
{
    with_builtins = builtins == Py_True;
    hook(PyThreadState_Get());
    Py_RETURN_NONE;
}

static PyObject *hook_all_threads(PyObject *Py_UNUSED(module), PyObject *builtins)
{
    with_builtins = builtins == Py_True;
    FOR_EACH_THREAD(thread)
        hook(thread);
    Py_RETURN_NONE;
}

static PyObject *unhook_all_threads(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    FOR_EACH_THREAD(thread)
        if (is_hooked(thread))
            set_profile_hook(thread, guest_of(thread));
    Py_RETURN_NONE;
}

static bool has_a_stack(const PyThreadState *thread)
{
    FOR_EACH_STACK(stack)
        if (stack->lane.thread == thread && !stack->lane.parked)
            return true;
    return false;
}

/* No thread has our hook once the tracer has stopped, and one that has no stack never had it. */
static bool has_lost_hook(PyThreadState *thread)
{
    return tracer.running && !is_hooked(thread) && has_a_stack(thread);
}

/* A profiler written in C can take the hook unseen. Ours goes back only once that has let go, so as not to fight it. */
static PyObject *retake_lost_hooks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    bool lost = false;
    FOR_EACH_THREAD(thread) {
        if (has_lost_hook(thread)) {
            lost = true;
            if (!*profile_hook_of(thread))
                hook(thread);
        }
    }
    return PyBool_FromLong(lost);
}

static PyObject *thread_lost_hook(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyBool_FromLong(has_lost_hook(PyThreadState_Get()));
}

static PyMethodDef methods[] = {
    {"hook_thread", hook_thread, METH_O, "hook_thread(builtins): trace the calling thread."},
    {"hook_all_threads", hook_all_threads, METH_O, "hook_all_threads(builtins)"},
    {"unhook_all_threads", unhook_all_threads, METH_NOARGS, "Leave each thread with the program's own hook, or none."},
    {"share_hook_with", share_hook_with, METH_O, "For sys.setprofile, and for cProfile's enable and disable."},
    {"retake_lost_hooks", retake_lost_hooks, METH_NOARGS, "True if a thread that was being traced had lost our hook."},
    {"thread_lost_hook", thread_lost_hook, METH_NOARGS, "True once another profiler has taken this thread's hook."},
    {NULL, NULL, 0, NULL},
};

int hooks_add_to(PyObject *module)
{
    return PyModule_AddFunctions(module, methods);
}

#endif
