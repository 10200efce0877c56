/* tbprof.agent._entry: the way into a process that is already running.
 *
 * A debugger calls tbprof_enter() on a thread that it has stopped. That thread may hold the GIL or be in the middle of
 * an instruction, so it only starts another one, which waits for the GIL as any thread does. */
#include <Python.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define PAUSE_MICROSECONDS 10000
#define MOST_PAUSES 500

static void *run(void *code)
{
    for (int pauses = 0; !Py_IsInitialized() && pauses < MOST_PAUSES; pauses++)
        usleep(PAUSE_MICROSECONDS);
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        PyObject *names = PyDict_New();
        Py_XDECREF(names ? PyRun_String(code, Py_file_input, names, names) : NULL);
        PyErr_Clear(); /* the program's stderr is not ours. tbprof notices that no agent has answered */
        Py_XDECREF(names);
        PyGILState_Release(state);
    }
    free(code);
    return NULL;
}

/* Runs Python code on a new thread. Returns 0, or an errno. */
__attribute__((visibility("default"))) int tbprof_enter(const char *code)
{
    int error_before = errno;
    char *copy = strdup(code);
    pthread_t thread;
    sigset_t all, before;
    /* A thread starts with its parent's mask, and every signal is meant for one of the program's threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int status = copy ? pthread_create(&thread, NULL, run, copy) : ENOMEM;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status == 0)
        pthread_detach(thread);
    else
        free(copy);
    errno = error_before;
    return status;
}

static PyObject *enter(PyObject *Py_UNUSED(module), PyObject *code)
{
    const char *text = PyUnicode_AsUTF8(code);
    return text ? PyLong_FromLong(tbprof_enter(text)) : NULL;
}

static PyMethodDef methods[] = {
    {"enter", enter, METH_O, "enter(code): run it on a new thread. Returns 0, or an errno."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tbprof.agent._entry", .m_methods = methods};

PyMODINIT_FUNC PyInit__entry(void)
{
    return PyModuleDef_Init(&definition);
}
