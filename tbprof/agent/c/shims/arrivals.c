#include "shims/arrivals.h"

#include <signal.h>
#include <unistd.h>

static void (*python_handler)(int);
/* With the process, as a forked child inherits these but not the signal. */
static volatile sig_atomic_t arrived, arrived_in;

static void note_and_pass_on(int number)
{
    arrived_in = getpid();
    arrived = number;
    python_handler(number);
}

PyObject *note_arrivals(PyObject *Py_UNUSED(module), PyObject *args)
{
    int number;
    struct sigaction action;
    if (!PyArg_ParseTuple(args, "i", &number))
        return NULL;
    if (sigaction(number, NULL, &action) == 0 && !(action.sa_flags & SA_SIGINFO) && action.sa_handler != SIG_DFL &&
        action.sa_handler != SIG_IGN && action.sa_handler != note_and_pass_on) {
        python_handler = action.sa_handler;
        action.sa_handler = note_and_pass_on;
        sigaction(number, &action, NULL);
    }
    Py_RETURN_NONE;
}

PyObject *arrived_signal(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromLong(arrived_in == getpid() ? arrived : 0);
}
