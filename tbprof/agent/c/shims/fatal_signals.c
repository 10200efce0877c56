/* Stands in for the default action of the signals that end a process, so that agent/process/endings.py can save first.
 *
 * Saving needs the GIL, which a long C call may keep. So the handler sets an alarm, which ends the process on time
 * whatever Python is doing. The process is dying, so the program has no further use for SIGALRM or its timer. */
#include "shims/fatal_signals.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/time.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <dlfcn.h>
#endif

#define LIMIT_MICROSECONDS 900000
#define NAP_MICROSECONDS 5000

static void (*python_handler)(int);
/* A forked child inherits the handler. Until it has a profile of its own, it dies at once. */
static volatile sig_atomic_t profiled_pid;
static volatile sig_atomic_t arrived, sender; /* the first signal, and the process that sent it */
static volatile sig_atomic_t held, unhurried, thread_is_stopped, saved;

static void take_default_action(int number)
{
    struct sigaction action = {.sa_handler = SIG_DFL};
    sigset_t only;
    sigaction(number, &action, NULL);
    sigemptyset(&only);
    sigaddset(&only, number);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = NAP_MICROSECONDS * 1000}, NULL);
}

#ifdef __linux__
/* The cpu clocks of the threads that take part in the save: the main one, the heartbeat or both. */
static clockid_t savers[2];
static volatile sig_atomic_t saver_count;

static void note_saver(void)
{
    if (saver_count < 2 && pthread_getcpuclockid(pthread_self(), &savers[saver_count]) == 0)
        saver_count++;
}

static long long microseconds_on(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000LL + time.tv_nsec / 1000;
}

/* Whether the program has been busy since the last call, and left the save next to no time with the GIL. */
static bool save_is_starved(void)
{
    static long long process_before, savers_before;
    long long process_now = microseconds_on(CLOCK_PROCESS_CPUTIME_ID), savers_now = 0;
    for (int index = 0; index < saver_count; index++)
        savers_now += microseconds_on(savers[index]);
    long long busy = Py_MIN(process_now - process_before, LIMIT_MICROSECONDS), saving = savers_now - savers_before;
    process_before = process_now;
    savers_before = savers_now;
    return busy > LIMIT_MICROSECONDS / 10 && saving < busy / 50;
}
#else
static void note_saver(void) {}
static bool save_is_starved(void) { return false; }
#endif

static void on_alarm(int Py_UNUSED(number))
{
    if (!unhurried || save_is_starved())
        take_default_action(arrived);
}

static void set_alarm(ucontext_t *interrupted)
{
    struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART};
    struct timeval limit = {.tv_usec = LIMIT_MICROSECONDS};
    setitimer(ITIMER_REAL, &(struct itimerval){limit, limit}, NULL);
    sigaction(SIGALRM, &action, NULL);
    if (interrupted) /* in case the program blocks it in every thread */
        sigdelset(&interrupted->uc_sigmask, SIGALRM);
}

/* The thread has crashed, or written to a closed pipe, and must not go on. It waits here while another one saves,
 * unless it holds the GIL: it may have left Python's objects half changed. */
static void stop_thread(int number)
{
    if (!arrived) {
        arrived = number;
        thread_is_stopped = !PyGILState_Check();
        if (thread_is_stopped)
            python_handler(number);
        for (int waited = 0; thread_is_stopped && !saved && waited < LIMIT_MICROSECONDS; waited += NAP_MICROSECONDS)
            nap();
    }
    if (arrived != number)
        take_default_action(arrived);
    /* It is delivered as the handler returns, so that a core dump shows the place of the crash. */
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(number);
}

static bool tells_of_a_crash(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE || number == SIGABRT ||
           number == SIGTRAP || number == SIGSYS;
}

static void on_signal(int number, siginfo_t *details, void *interrupted)
{
    int error = errno;
    struct sigaction now;
    sigaction(number, NULL, &now);
    /* A library that has put its handler over ours may call ours, where it would have left SIG_DFL alone. One that has
     * put ours back with signal() leaves it without its last two arguments. */
    bool is_ours = now.sa_sigaction == on_signal, has_details = is_ours && now.sa_flags & SA_SIGINFO;
    bool was_sent = has_details && details->si_code == SI_USER;
    bool failed_write = (number == SIGPIPE || number == SIGXFSZ) && was_sent && details->si_pid == getpid();
    bool crashed = tells_of_a_crash(number) && !was_sent;
    if (!is_ours && !crashed)
        return;
    if (getpid() != profiled_pid)
        take_default_action(number);
    else if (crashed || failed_write)
        stop_thread(number);
    else if (!arrived) {
        sender = was_sent ? details->si_pid : 0;
        arrived = number;
        if (!held) {
            set_alarm(has_details ? interrupted : NULL);
            python_handler(number);
        }
    }
    errno = error;
}

static PyObject *has_default_action(PyObject *Py_UNUSED(module), PyObject *args)
{
    int number;
    struct sigaction action;
    if (!PyArg_ParseTuple(args, "i", &number))
        return NULL;
    return PyBool_FromLong(sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
}

static PyObject *catch_signal(PyObject *Py_UNUSED(module), PyObject *args)
{
    int number;
    struct sigaction action;
    if (!PyArg_ParseTuple(args, "i", &number))
        return NULL;
    if (sigaction(number, NULL, &action) == 0 && !(action.sa_flags & SA_SIGINFO)) {
        python_handler = action.sa_handler;
        action.sa_sigaction = on_signal;
        action.sa_flags |= SA_SIGINFO;
        sigaction(number, &action, NULL);
    }
    Py_RETURN_NONE;
}

static PyObject *expect_signals(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
#ifdef __GLIBC__
    /* glibc loads this when a thread first calls pthread_exit, as Python's do at exit, and aborts if the process has
     * no descriptor left by then. The program may have no thread but ours. */
    dlopen("libgcc_s.so.1", RTLD_LAZY);
#endif
    arrived = held = unhurried = thread_is_stopped = saved = 0;
    profiled_pid = getpid();
    Py_RETURN_NONE;
}

static PyObject *hold_signals(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    held = !arrived;
    Py_RETURN_NONE;
}

static PyObject *release_signals(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    int number = arrived;
    if (held && !thread_is_stopped)
        arrived = 0;
    held = 0;
    return PyLong_FromLong(number);
}

static PyObject *arrived_signal(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return Py_BuildValue("ii", held ? 0 : arrived, sender);
}

static PyObject *let_save_finish(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    note_saver();
    save_is_starved(); /* to count from now */
    unhurried = 1;
    Py_RETURN_NONE;
}

static PyObject *die_of(PyObject *Py_UNUSED(module), PyObject *args)
{
    int number;
    if (!PyArg_ParseTuple(args, "i", &number))
        return NULL;
    saved = 1;
    while (thread_is_stopped) /* that thread ends the process */
        nap();
    take_default_action(number);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"has_default_action", has_default_action, METH_VARARGS, "has_default_action(number): not even C code handles it."},
    {"catch_signal", catch_signal, METH_VARARGS, "catch_signal(number): call once it has a Python handler that saves."},
    {"expect_signals", expect_signals, METH_NOARGS, "This process now has a profile to save before it dies."},
    {"hold_signals", hold_signals, METH_NOARGS, "Only take note of a signal, until release_signals."},
    {"release_signals", release_signals, METH_NOARGS, "Returns the signal that came meanwhile, or 0."},
    {"arrived_signal", arrived_signal, METH_NOARGS, "arrived_signal() -> (the signal to die of or 0, its sender or 0)"},
    {"let_save_finish", let_save_finish, METH_NOARGS, "Lift the time limit, for as long as this thread gets the GIL."},
    {"die_of", die_of, METH_VARARGS, "die_of(number): take the signal's default action."},
    {NULL, NULL, 0, NULL},
};

int fatal_signals_add_to(PyObject *module)
{
    return PyModule_AddFunctions(module, methods);
}
