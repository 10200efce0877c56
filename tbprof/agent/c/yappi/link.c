#include "yappi/link.h"

#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/redirect.h"
#include "common/table.h"

#define TEST_TIME 1234567

int64_t yappi_clock;

static PyObject *connected;
static Py_tracefunc hook;
static PyFrameObject *frame;
static PyCFunctionObject *stand_in;
static PyThreadState thread;

static int read_clock(struct timeval *time, void *Py_UNUSED(zone))
{
    *time = (struct timeval){0, (suseconds_t)yappi_clock};
    return 0;
}

static PyThreadState *get_thread(void)
{
    return &thread;
}

/* When yappi stops, it takes the hook off each thread that it can find. */
static PyThreadState *find_no_thread(PyInterpreterState *Py_UNUSED(interpreter))
{
    return NULL;
}

#ifdef YAPPI_HOOK_SETTER
static int set_hook(YAPPI_HOOK_PARAMETERS(function))
{
    *profile_hook_of(&thread) = function;
    return 0;
}
#endif

static bool isolate(const void *yappi)
{
    prepare_stand_in_thread(&thread);
#ifdef YAPPI_HOOK_SETTER
    if (!redirect(yappi, YAPPI_HOOK_SETTER, (void *)set_hook))
        return false;
#endif
    return redirect(yappi, "gettimeofday", (void *)read_clock) && redirect(yappi, "PyThreadState_Get", (void *)get_thread) &&
           redirect(yappi, "PyInterpreterState_ThreadHead", (void *)find_no_thread);
}

static PyObject *do_nothing(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(nothing))
{
    Py_RETURN_NONE;
}

static PyMethodDef at_rest = {"stand-in", do_nothing, METH_NOARGS, NULL};

/* yappi knows a builtin by its definition, and looks no further into one that is bound to nothing. */
void tell_yappi(int event, PyMethodDef *builtin)
{
    stand_in->m_ml = builtin;
    hook(NULL, frame, event, (PyObject *)stand_in);
    stand_in->m_ml = &at_rest;
}

static int ignore_event(PyObject *Py_UNUSED(object), PyFrameObject *Py_UNUSED(frame), int Py_UNUSED(event),
                        PyObject *Py_UNUSED(argument))
{
    return 0;
}

static void start_yappi(PyObject *yappi)
{
    /* With builtins, and with one context for all threads. */
    Py_XDECREF(PyObject_CallMethod(yappi, "start", "ii", 1, 0));
}

void read_yappi(PyObject *list)
{
    PyObject *append = PyErr_Occurred() ? NULL : PyObject_GetAttrString(list, "append");
    Py_XDECREF(append ? PyObject_CallMethod(connected, "enum_func_stats", "O{}", append) : NULL);
    Py_XDECREF(append);
    /* These have no cycles. If the collector knew of them, so many would grow old that a full collection fell due. */
    for (Py_ssize_t index = 0; index < PyList_GET_SIZE(list); index++) {
        PyObject *stat = PyList_GET_ITEM(list, index);
        for (Py_ssize_t field = 0; PyTuple_Check(stat) && field < PyTuple_GET_SIZE(stat); field++) {
            if (PyList_Check(PyTuple_GET_ITEM(stat, field))) {
                PyObject_GC_UnTrack(PyTuple_GET_ITEM(stat, field));
                PyObject_GC_UnTrack(stat);
            }
        }
    }
}

void clear_yappi(void)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    int collecting = PyGC_Disable();
    Py_XDECREF(PyObject_CallMethod(connected, "stop", NULL));
    Py_XDECREF(PyErr_Occurred() ? NULL : PyObject_CallMethod(connected, "clear_stats", NULL));
    if (!PyErr_Occurred())
        start_yappi(connected);
    /* Without memory yappi cannot start again, and must hear of nothing more. */
    if (PyErr_Occurred()) {
        hook = ignore_event;
        out_of_memory = true;
    }
    if (collecting)
        PyGC_Enable();
    PyErr_Restore(type, error, traceback);
}

static bool make_stand_ins(void)
{
    PyCodeObject *code = PyCode_NewEmpty("", "", 0);
    PyObject *globals = PyDict_New(), *module = PyUnicode_FromString("tbprof");
    frame = code && globals ? PyFrame_New(PyThreadState_Get(), code, globals, NULL) : NULL;
    stand_in = frame && module ? (PyCFunctionObject *)PyCFunction_NewEx(&at_rest, NULL, module) : NULL;
    Py_XDECREF(code);
    Py_XDECREF(globals);
    Py_XDECREF(module);
    return stand_in;
}

/* os.memfd_create is missing from a Python that was built for old systems, as conda's are. */
static PyObject *open_memory_file(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
#ifdef SYS_memfd_create
    const unsigned close_on_exec = 1;
    long descriptor = syscall(SYS_memfd_create, "yappi", close_on_exec);
    if (descriptor >= 0)
        return PyLong_FromLong(descriptor);
#else
    errno = ENOSYS;
#endif
    return PyErr_SetFromErrno(PyExc_OSError);
}

static PyObject *connect_yappi(PyObject *Py_UNUSED(module), PyObject *yappi)
{
    PyModuleDef *definition = PyModule_GetDef(yappi);
    if (!definition || !make_stand_ins())
        return NULL;
    if (!isolate(definition))
        Py_RETURN_FALSE;
    yappi_clock = TEST_TIME;
    PyObject *seconds = PyObject_CallMethod(yappi, "get_clock_time", NULL);
    bool is_our_clock = seconds && fabs(PyFloat_AsDouble(seconds) * 1e6 - TEST_TIME) < 1;
    Py_XDECREF(seconds);
    if (is_our_clock)
        start_yappi(yappi);
    Py_XSETREF(connected, Py_NewRef(yappi));
    hook = *profile_hook_of(&thread);
    return PyErr_Occurred() ? NULL : PyBool_FromLong(hook != NULL);
}

static PyMethodDef methods[] = {
    {"open_memory_file", open_memory_file, METH_NOARGS, "The descriptor of a new file that is on no disk."},
    {"connect_yappi", connect_yappi, METH_O, "connect_yappi(module): start it on our clock. False if the self-test fails."},
    {NULL, NULL, 0, NULL},
};

int yappi_add_to(PyObject *module)
{
    return PyModule_AddFunctions(module, methods);
}
