#define Py_BUILD_CORE_MODULE
#include "internals.h"

#include <stddef.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wsign-compare"
#include <internal/pycore_ceval.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if SINCE_3_11
#include <internal/pycore_frame.h>
#endif
#if SINCE_3_14
#include <internal/pycore_interpframe.h>
#endif
#pragma GCC diagnostic pop

#if SINCE_3_11
typedef _PyInterpreterFrame RawFrame;
#define LOCALS localsplus
#else
typedef PyFrameObject RawFrame;
#define LOCALS f_localsplus
#endif

const size_t frame_header_size = offsetof(RawFrame, LOCALS);
_Static_assert(offsetof(RawFrame, LOCALS) <= LARGEST_FRAME_HEADER, "a copy must have room");

/* From Python 3.14, the low bits of a reference in a frame say whether it is counted. */
static const void *untagged(const void *slot)
{
    uintptr_t word;
    memcpy(&word, slot, sizeof word);
    return (const void *)(word & ~(uintptr_t)3);
}

/* Before Python 3.13 this reads the thread's C stack, at a place that the thread may have left meanwhile. */
__attribute__((no_sanitize("address"))) const void *top_frame_of(const PyThreadState *thread)
{
#if SINCE_3_13
    return thread->current_frame;
#elif SINCE_3_11
    return thread->cframe ? thread->cframe->current_frame : NULL;
#else
    return thread->frame;
#endif
}

const void *frame_of_object(PyFrameObject *object)
{
#if SINCE_3_11
    return object->f_frame;
#else
    return object;
#endif
}

void parse_frame(const void *copy, Frame *frame, const void **caller)
{
    const RawFrame *raw = copy;
#if SINCE_3_13
    frame->code = (PyCodeObject *)untagged(&raw->f_executable);
    frame->position = (uintptr_t)raw->instr_ptr;
    *caller = raw->previous;
#elif SINCE_3_11
    frame->code = raw->f_code;
    frame->position = (uintptr_t)raw->prev_instr;
    *caller = raw->previous;
#else
    frame->code = raw->f_code;
    frame->position = (uintptr_t)raw->f_lasti;
    *caller = raw->f_back;
#endif
#if SINCE_3_12
    if (raw->owner > FRAME_OWNED_BY_FRAME_OBJECT)
        frame->code = NULL;
#endif
}

bool next_frame(const void **address, Frame *frame)
{
    while (*address) {
        RawFrame *raw = (RawFrame *)*address;
        frame->address = raw;
        parse_frame(raw, frame, address);
#if SINCE_3_11
        if (frame->code && !_PyFrame_IsIncomplete(raw))
#endif
            return true;
    }
    return false;
}

bool frame_of_generator(PyObject *generator, Frame *frame)
{
    PyGenObject *head = (PyGenObject *)generator; /* the three kinds begin alike */
#if SINCE_3_14
    frame->address = head->gi_frame_state < FRAME_EXECUTING ? &head->gi_iframe : NULL;
#elif SINCE_3_11
    frame->address = head->gi_frame_state < FRAME_EXECUTING ? head->gi_iframe : NULL;
#else
    frame->address = head->gi_frame;
#endif
    const void *caller;
    if (frame->address)
        parse_frame(frame->address, frame, &caller);
    return frame->address;
}

int offset_of(const PyCodeObject *code, uintptr_t position)
{
#if SINCE_3_11
    intptr_t offset = (intptr_t)(position - (uintptr_t)code->co_code_adaptive), size = 2 * Py_SIZE(code);
#else
    intptr_t offset = 2 * (intptr_t)position, size = PyBytes_GET_SIZE(code->co_code);
#endif
    /* A frame that has run nothing yet stands one instruction before its first. */
    return offset == -2 ? 0 : offset >= 0 && offset < size ? (int)offset : -1;
}

bool has_begun(const Frame *frame)
{
#if SINCE_3_11
    return offset_of(frame->code, frame->position) >= 2 * frame->code->_co_firsttraceable;
#else
    (void)frame;
    return true;
#endif
}

PyObject *local_of(const Frame *frame, int index)
{
    return (PyObject *)untagged(((const RawFrame *)frame->address)->LOCALS + index);
}

PyObject *first_argument_of(const Frame *frame)
{
    PyObject *argument = frame->code->co_argcount ? local_of(frame, 0) : NULL;
    return argument && PyCell_Check(argument) ? PyCell_GET(argument) : argument;
}

size_t copy_operands(const Frame *frame, const void **operands, size_t most)
{
    const RawFrame *raw = frame->address;
#if SINCE_3_11
    const void *const *bottom = (const void *const *)raw->localsplus + frame->code->co_nlocalsplus;
#else
    const void *const *bottom = (const void *const *)raw->f_valuestack;
#endif
    size_t count = (size_t)frame->code->co_stacksize < most ? (size_t)frame->code->co_stacksize : most;
    for (size_t index = 0; index < count; index++)
        operands[index] = untagged(bottom + index);
    return count;
}

bool looks_alive(const PyObject *copy)
{
    /* Freed memory has 0 or an address here. Python 3.14 keeps flags in the top sixteen bits. */
    uint64_t count;
    memcpy(&count, copy, sizeof count);
    return (uint32_t)count && !(uint16_t)(count >> 32);
}

PyObject *plain_bytecode(PyCodeObject *code)
{
#if SINCE_3_11
    return PyCode_GetCode(code);
#else
    return Py_NewRef(code->co_code);
#endif
}

PyObject *exception_table(PyCodeObject *code)
{
#if SINCE_3_11
    return Py_NewRef(code->co_exceptiontable);
#else
    (void)code;
    return PyBytes_FromString("");
#endif
}

typedef struct {
    PyObject *variable, *latest;
} Search;

/* A context keeps its variables in a trie, whose nodes show the collector each value just before its key. */
static int search_trie(PyObject *object, void *data)
{
    Search *search = data;
    if (object == search->variable)
        return 1;
    search->latest = object;
    const char *type = Py_TYPE(object)->tp_name;
    bool is_trie = type[0] == 'h' && strncmp(type, "hamt", 4) == 0 && !(Py_TYPE(object)->tp_flags & Py_TPFLAGS_HEAPTYPE);
    return is_trie ? Py_TYPE(object)->tp_traverse(object, search_trie, search) : 0;
}

PyObject *value_in_context(PyObject *context, PyObject *variable)
{
    Search search = {variable, NULL};
    return context && Py_TYPE(context)->tp_traverse(context, search_trie, &search) ? search.latest : NULL;
}

bool is_inside_a_hook(const PyThreadState *thread)
{
    return thread->tracing;
}

bool interpreter_is_ending(void)
{
    return _PyRuntimeState_GetFinalizing(&_PyRuntime);
}

GilParts parts_of_the_gil(void)
{
#if SINCE_3_12
    struct _gil_runtime_state *gil = PyInterpreterState_Get()->ceval.gil;
#else
    struct _gil_runtime_state *gil = &_PyRuntime.ceval.gil;
#endif
    _Static_assert(offsetof(struct _gil_runtime_state, cond) == offsetof(Gil, released), "compat.h has the GIL's layout");
    return (GilParts){(Gil *)gil, &gil->mutex, &gil->switch_cond};
}

#if HAS_PENDING_CALLS

bool call_at_safe_point(PyInterpreterState *interpreter, int (*function)(void *))
{
    return _PyEval_AddPendingCall(interpreter, function, NULL, 0) == 0;
}

bool drop_is_requested(PyInterpreterState *Py_UNUSED(interpreter))
{
    return false;
}

void request_drop(PyInterpreterState *Py_UNUSED(interpreter), bool Py_UNUSED(requested))
{
}

uintptr_t evaluation_loop_of(const PyThreadState *Py_UNUSED(thread))
{
    return 0;
}

#else

bool call_at_safe_point(PyInterpreterState *Py_UNUSED(interpreter), int (*function)(void *))
{
    (void)function;
    return false;
}

bool drop_is_requested(PyInterpreterState *interpreter)
{
    return _Py_atomic_load_relaxed(&interpreter->ceval.gil_drop_request);
}

void request_drop(PyInterpreterState *interpreter, bool requested)
{
    _Py_atomic_store_relaxed(&interpreter->ceval.gil_drop_request, requested);
    /* A signal may have set this too, so it is left for the next thread that takes the GIL to clear. */
    if (requested)
        _Py_atomic_store_relaxed(&interpreter->ceval.eval_breaker, 1);
}

uintptr_t evaluation_loop_of(const PyThreadState *thread)
{
    return (uintptr_t)thread->cframe;
}

#endif
