/* Every difference between CPython versions, and every private name and field that tbprof uses. Include it first.
 *
 * To support a new Python, start here and in internals.c. tests/test_c_layers.py keeps such things out of the other files. */
#pragma once

#include <Python.h>
#include <frameobject.h>
#include <stdbool.h>
#include <stdint.h>

#define SINCE_3_11 (PY_VERSION_HEX >= 0x030B0000)
#define SINCE_3_12 (PY_VERSION_HEX >= 0x030C0000)
#define SINCE_3_13 (PY_VERSION_HEX >= 0x030D0000)
#define SINCE_3_14 (PY_VERSION_HEX >= 0x030E0000)

/* Without sys.monitoring, the tracer uses each thread's profile hook, which also slows plain bytecode. */
#define HAS_MONITORING SINCE_3_12
/* Without them, only the main thread can be asked to call a function at its next safe point. */
#define HAS_PENDING_CALLS SINCE_3_12
/* Without them, a code object knows its own name but not its class's. */
#define HAS_QUALIFIED_NAMES SINCE_3_11
/* When a frame that was thrown into gives a result, the profile hook is not told that the frame awaiting it goes on. */
#define RESUMES_SILENTLY_AFTER_THROW SINCE_3_11

/* Code objects */

/* The flags of code that can await. */
#define CO_ASYNC (CO_COROUTINE | CO_ITERABLE_COROUTINE | CO_ASYNC_GENERATOR)

#if !SINCE_3_12
#define PyUnstable_Code_GetExtra _PyCode_GetExtra
#define PyUnstable_Code_SetExtra _PyCode_SetExtra
#define PyUnstable_Eval_RequestCodeExtraIndex _PyEval_RequestCodeExtraIndex
#endif

/* Borrowed. */
static inline PyObject *fullest_name(PyCodeObject *code)
{
#if SINCE_3_11
    return code->co_qualname;
#else
    return code->co_name;
#endif
}

/* Whether a frame at this offset, in bytes, has run any of its function's body. */
static inline bool is_past_the_start(const PyCodeObject *code, long offset)
{
#if SINCE_3_11
    return offset > code->_co_firsttraceable * 2;
#else
    (void)code;
    return offset >= 0;
#endif
}

/* Frames */

/* Borrowed: the frame keeps its code alive. */
static inline PyCodeObject *code_of(PyFrameObject *frame)
{
#if SINCE_3_11
    PyCodeObject *code = PyFrame_GetCode(frame);
    Py_DECREF(code);
    return code;
#else
    return frame->f_code;
#endif
}

/* A new reference, or NULL, perhaps with an exception set. */
static inline PyObject *first_argument(PyFrameObject *frame)
{
#if SINCE_3_11
    PyObject *names = PyCode_GetVarnames(code_of(frame)), *argument = NULL;
#if SINCE_3_12
    argument = names ? PyFrame_GetVar(frame, PyTuple_GET_ITEM(names, 0)) : NULL;
#else
    PyObject *locals = names ? PyFrame_GetLocals(frame) : NULL;
    if (locals && PyDict_CheckExact(locals)) {
        argument = Py_XNewRef(PyDict_GetItem(locals, PyTuple_GET_ITEM(names, 0)));
        /* The frame keeps this copy of its variables, which would keep the arguments alive. */
        PyDict_Clear(locals);
    }
    Py_XDECREF(locals);
#endif
    Py_XDECREF(names);
    return argument;
#else
    return Py_XNewRef(frame->f_localsplus[0]);
#endif
}

#if !HAS_MONITORING

/* The profile and trace hooks say "call" for a resumption too, and "return" for a yield. These two tell them apart. */
static inline bool has_run_before(PyFrameObject *frame, const PyCodeObject *code)
{
#if SINCE_3_11
    return is_past_the_start(code, PyFrame_GetLasti(frame));
#else
    return is_past_the_start(code, frame->f_lasti);
#endif
}

static inline bool is_suspended(PyFrameObject *frame)
{
#if SINCE_3_11
    const int suspended_state = -1;
    PyGenObject *generator = (PyGenObject *)PyFrame_GetGenerator(frame);
    bool suspended = generator && generator->gi_frame_state == suspended_state;
    Py_XDECREF(generator);
    return suspended;
#else
    return frame->f_state == FRAME_SUSPENDED;
#endif
}

#endif

/* Types */

/* Borrowed: a type keeps its dictionary. */
static inline PyObject *members_of(PyTypeObject *type)
{
#if SINCE_3_12
    PyObject *members = PyType_GetDict(type);
    Py_XDECREF(members);
    return members;
#else
    return type->tp_dict;
#endif
}

/* Borrowed, or NULL. It calls no descriptor, so it runs no Python. */
static inline PyObject *find_in_type(PyTypeObject *type, PyObject *name)
{
    return _PyType_Lookup(type, name);
}

/* Threads */

/* PyThreadState_GetID would be one more call for each event. */
static inline uint64_t id_of_this_thread(void)
{
    return PyThreadState_Get()->id;
}

/* Each asyncio task has a context of its own, so this address tells tasks apart. */
static inline const void *context_of_this_thread(void)
{
    return PyThreadState_Get()->context;
}

/* Borrowed, or NULL. */
static inline PyObject *context_of(const PyThreadState *thread)
{
    return thread->context;
}

/* How many profile, trace and audit hooks this thread is inside. No hook is called while it is inside one. */
static inline int hook_depth(void)
{
    return PyThreadState_Get()->tracing;
}

static inline Py_tracefunc *profile_hook_of(PyThreadState *thread)
{
    return &thread->c_profilefunc;
}

static inline Py_tracefunc *trace_hook_of(PyThreadState *thread)
{
    return &thread->c_tracefunc;
}

#if !SINCE_3_11

static inline void PyThreadState_EnterTracing(PyThreadState *thread)
{
    thread->tracing++;
    thread->cframe->use_tracing = 0;
}

static inline void PyThreadState_LeaveTracing(PyThreadState *thread)
{
    thread->cframe->use_tracing = --thread->tracing == 0 && (thread->c_tracefunc || thread->c_profilefunc);
}

#endif

#if !HAS_MONITORING

/* Unlike PyEval_SetProfile, this works on any thread, raises no audit event, and leaves sys.getprofile() as it was. */
static inline void set_profile_hook(PyThreadState *thread, Py_tracefunc hook)
{
    /* A state is in the interpreter's list for a moment before it is ready. */
    if (!thread->cframe)
        return;
    thread->c_profilefunc = hook;
    /* Leaving works out anew whether the thread has a hook to call. */
    PyThreadState_EnterTracing(thread);
    PyThreadState_LeaveTracing(thread);
}

#endif

/* The GIL */

/* The first fields of the interpreter's `struct _gil_runtime_state`. */
typedef struct {
    unsigned long interval; /* microseconds */
    const void *volatile holder;
    int locked;
    unsigned long switches;
    pthread_cond_t released;
} Gil;

/* How yappi sets its profile hook: through the function named, which has these parameters, or else by itself. */

#if SINCE_3_12
#define YAPPI_HOOK_SETTER "PyEval_SetProfileAllThreads"
#define YAPPI_HOOK_PARAMETERS(hook) Py_tracefunc hook, PyObject *Py_UNUSED(object)
#elif SINCE_3_11
#define YAPPI_HOOK_SETTER "_PyEval_SetProfile"
#define YAPPI_HOOK_PARAMETERS(hook) PyThreadState *Py_UNUSED(state), Py_tracefunc hook, PyObject *Py_UNUSED(object)
#endif

/* Makes a zeroed thread state whole enough for a hook to be written into it. */
static inline void prepare_stand_in_thread(PyThreadState *thread)
{
#if SINCE_3_11
    (void)thread;
#else
    static CFrame frame;
    thread->cframe = &frame;
#endif
}
