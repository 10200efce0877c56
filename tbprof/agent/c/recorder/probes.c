/* Stands in for a compiled method with a builtin of the same name, which calls it and notes the time.
 *
 * The driver's types stay its own. No Python frame comes between the program and the driver, which would show in
 * tracebacks, and in which DuckDB would look for the program's data frames. */
#include "recorder/statements.h"

typedef struct {
    PyMethodDef definition;
    PyObject *original;
    PyObject *listener; /* listener(self, text, result, time, failed), untraced. NULL for a fetch */
    PyObject *keyword;  /* of the text, where it is not the first argument */
    bool is_method;
    bool passes_on; /* it may give its text to another probe, as a connection does to a cursor */
} Probe;

#define MOST_PROBES 256
#define MOST_ITERATED 4
#define FEW_ARGUMENTS 8

static Probe probes[MOST_PROBES];
static size_t probe_count;
static _Thread_local const PyObject *running_text;

static PyObject *call_original(const Probe *probe, PyObject *self, PyObject *const *args, Py_ssize_t count,
                               PyObject *keywords)
{
    if (!probe->is_method)
        return PyObject_Vectorcall(probe->original, args, (size_t)count, keywords);
    size_t total = (size_t)(count + (keywords ? PyTuple_GET_SIZE(keywords) : 0));
    PyObject *few[FEW_ARGUMENTS], **all = total < FEW_ARGUMENTS ? few : PyMem_Malloc((total + 1) * sizeof *all);
    if (!all)
        return PyErr_NoMemory();
    all[0] = self;
    for (size_t index = 0; index < total; index++)
        all[index + 1] = args[index];
    PyObject *result = PyObject_Vectorcall(probe->original, all, (size_t)count + 1, keywords);
    if (all != few)
        PyMem_Free(all);
    return result;
}

static PyObject *text_among(const Probe *probe, PyObject *const *args, Py_ssize_t count, PyObject *keywords)
{
    for (Py_ssize_t index = 0; !count && keywords && index < PyTuple_GET_SIZE(keywords); index++)
        if (PyUnicode_Compare(PyTuple_GET_ITEM(keywords, index), probe->keyword) == 0)
            return args[index];
    return count ? args[0] : Py_None;
}

/* Takes over `result`, and gives it back. Only a signal's handler makes the listener raise. */
static PyObject *tell_listener(const Probe *probe, PyObject *self, PyObject *text, PyObject *result, long long start)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    Lane *lane = this_lane();
    if (lane)
        recorder.source->catch_up(lane);
    PyObject *time = PyLong_FromLongLong(lane ? to_nanoseconds(lane->clock) - start : 0);
    /* A signal that came during the statement is the program's, and must not be handled in the listener's frame. */
    if (time && result && PyErr_CheckSignals() < 0) {
        PyErr_Fetch(&type, &error, &traceback);
        Py_CLEAR(result);
    }
    PyObject *args[] = {self, text, result ? result : Py_None, time, result ? Py_False : Py_True};
    PyObject *answer = time ? PyObject_Vectorcall(probe->listener, args, 5, NULL) : NULL;
    if (!answer && PyErr_ExceptionMatches(PyExc_RecursionError)) {
        /* The program is within a few frames of its limit, but has not reached it. */
        PyErr_Clear();
        answer = Py_NewRef(Py_None);
    }
    Py_XDECREF(time);
    if (answer) {
        Py_DECREF(answer);
        if ((lane = this_lane()) && recorder.source->runs_program(lane))
            recorder.source->skip_to_now(lane); /* the listener's time is the profiler's */
        PyErr_Restore(type, error, traceback);
        return result;
    }
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    Py_XDECREF(result);
    return NULL;
}

static PyObject *run(const Probe *probe, PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords)
{
    PyObject *text = probe->listener ? text_among(probe, args, count, keywords) : NULL;
    long long start = text && text != Py_None && text == running_text ? -1 : program_time();
    if (start < 0)
        return call_original(probe, self, args, count, keywords);
    if (!text) {
        PyObject *result = call_original(probe, self, args, count, keywords), *type, *error, *traceback;
        PyErr_Fetch(&type, &error, &traceback);
        add_fetch(self, start, result);
        PyErr_Restore(type, error, traceback);
        return result;
    }
    if (probe->passes_on)
        running_text = text;
    PyObject *result = call_original(probe, self, args, count, keywords);
    if (probe->passes_on)
        running_text = NULL;
    return tell_listener(probe, self, text, result, start);
}

/* A builtin has no closure, so each probe needs a C function of its own. */
#define SIXTEEN(X, high) \
    X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7) \
    X(high##8) X(high##9) X(high##a) X(high##b) X(high##c) X(high##d) X(high##e) X(high##f)
#define EVERY_PROBE(X) \
    SIXTEEN(X, 0x0) SIXTEEN(X, 0x1) SIXTEEN(X, 0x2) SIXTEEN(X, 0x3) SIXTEEN(X, 0x4) SIXTEEN(X, 0x5) \
    SIXTEEN(X, 0x6) SIXTEEN(X, 0x7) SIXTEEN(X, 0x8) SIXTEEN(X, 0x9) SIXTEEN(X, 0xa) SIXTEEN(X, 0xb) \
    SIXTEEN(X, 0xc) SIXTEEN(X, 0xd) SIXTEEN(X, 0xe) SIXTEEN(X, 0xf)
#define DEFINE(number) \
    static PyObject *run_##number(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) \
    { \
        return run(&probes[number], self, args, count, keywords); \
    }
#define LIST(number) (PyCFunction)(void (*)(void))run_##number,

EVERY_PROBE(DEFINE)
static const PyCFunction entries[MOST_PROBES] = {EVERY_PROBE(LIST)};

/* The original's docstring, kept for good. A builtin's begins with its signature. */
static const char *documentation(PyObject *original)
{
    if (Py_IS_TYPE(original, &PyMethodDescr_Type))
        return ((PyMethodDescrObject *)original)->d_method->ml_doc;
    PyObject *text = PyObject_GetAttrString(original, "__doc__");
    const char *bytes = text && PyUnicode_Check(text) ? PyUnicode_AsUTF8(text) : NULL;
    PyErr_Clear();
    return bytes;
}

/* `owner` is a type, which may be immutable, or a module. With None for a listener, the method fetches rows. */
PyObject *probe(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *owner, *name, *listener, *keyword;
    int passes_on;
    if (!PyArg_ParseTuple(args, "OUOUp", &owner, &name, &listener, &keyword, &passes_on))
        return NULL;
    bool is_method = PyType_Check(owner);
    if (probe_count == MOST_PROBES || !(is_method || PyModule_Check(owner)))
        return PyErr_Format(PyExc_ValueError, "cannot probe %U", name);
    PyObject *original = PyObject_GetAttr(owner, name);
    const char *spelled = original ? PyUnicode_AsUTF8(Py_NewRef(name)) : NULL;
    if (!spelled)
        return NULL;
    Probe *probe = &probes[probe_count];
    *probe = (Probe){{spelled, entries[probe_count], METH_FASTCALL | METH_KEYWORDS, documentation(original)},
                     original, listener == Py_None ? NULL : Py_NewRef(listener), Py_NewRef(keyword), is_method, passes_on};
    probe_count++;
    PyObject *members = is_method ? ((PyTypeObject *)owner)->tp_dict : PyModule_GetDict(owner);
    PyObject *stand_in = is_method ? PyDescr_NewMethod((PyTypeObject *)owner, &probe->definition)
                                   : PyCFunction_NewEx(&probe->definition, owner, PyDict_GetItemString(members, "__name__"));
    int status = stand_in ? PyDict_SetItem(members, name, stand_in) : -1;
    Py_XDECREF(stand_in);
    if (is_method)
        PyType_Modified((PyTypeObject *)owner);
    return status < 0 ? NULL : Py_NewRef(Py_None);
}

static struct {
    PyTypeObject *type;
    iternextfunc original;
} iterated[MOST_ITERATED];
static size_t iterated_count;

static PyObject *next_row(PyObject *cursor)
{
    size_t index = 0;
    while (index + 1 < iterated_count && !PyObject_TypeCheck(cursor, iterated[index].type))
        index++;
    long long start = program_time();
    PyObject *row = iterated[index].original(cursor), *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    add_fetch(cursor, start, row ? Py_True : NULL); /* a row may be a list */
    PyErr_Restore(type, error, traceback);
    return row;
}

PyObject *probe_iteration(PyObject *Py_UNUSED(module), PyObject *owner)
{
    PyTypeObject *type = (PyTypeObject *)owner;
    PyObject *method = PyType_Check(owner) ? PyDict_GetItemString(type->tp_dict, "__next__") : NULL;
    if (iterated_count == MOST_ITERATED || !method || !Py_IS_TYPE(method, &PyWrapperDescr_Type) ||
        type->tp_iternext == next_row)
        return PyErr_Format(PyExc_ValueError, "cannot probe the iteration of %R", owner);
    iterated[iterated_count].type = (PyTypeObject *)Py_NewRef(owner);
    iterated[iterated_count++].original = type->tp_iternext;
    type->tp_iternext = next_row;
    /* Subclasses take their slot from here. */
    ((PyWrapperDescrObject *)method)->d_wrapped = (void *)next_row;
    Py_RETURN_NONE;
}
