#include "queues/locks.h"

#include <pthread.h>

#include "common/table.h"

#define PLACE_BITS 12

/* Locks go by their addresses alone, as many are freed while they are held. One that loses its place to another has no
   known holder until it is taken again. */
typedef struct {
    const PyObject *lock;
    unsigned long thread;
    int depth, waiters;
    bool tells_release; /* the listeners know of this holder */
} Hold;

/* No method takes more than four words. Those that take fewer ignore the rest, so one type serves every Python. */
typedef PyObject *(*Method)(PyObject *lock, void *second, void *third, void *fourth);

static Hold holds[1 << PLACE_BITS];
static PyObject *before_wait, *after_wait, *after_release;

static void note_taken(Hold *hold, const PyObject *lock, unsigned long thread, bool told)
{
    if (hold->lock != lock && hold->waiters)
        return;
    int depth = hold->lock == lock && hold->thread == thread ? hold->depth : 0;
    *hold = (Hold){lock, thread, depth + 1, hold->waiters, told || (depth && hold->tells_release)};
}

/* A signal's handler may raise inside a listener. The program must then be left without the lock, as it would be had the
   signal come during the wait. */
static PyObject *give_back(PyObject *lock)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    Py_XDECREF(PyObject_CallMethod(lock, "release", NULL));
    PyErr_Restore(type, error, traceback);
    return NULL;
}

static PyObject *acquire_contended(Hold *hold, Method original, PyObject *lock, void *second, void *third, void *fourth)
{
    hold->waiters++;
    hold->tells_release = true;
    PyObject *listener = Py_NewRef(after_wait);
    PyObject *wait = PyObject_CallFunction(before_wait, "Nk", PyLong_FromVoidPtr(lock), hold->depth ? hold->thread : 0);
    PyObject *result = wait ? original(lock, second, third, fourth) : NULL;
    hold->waiters -= hold->waiters > 0;
    if (result == Py_True)
        note_taken(hold, lock, PyThread_get_thread_ident(), true);
    if (wait && wait != Py_None) {
        PyObject *type, *error, *traceback;
        PyErr_Fetch(&type, &error, &traceback);
        PyObject *told = PyObject_CallFunctionObjArgs(listener, wait, result == Py_True ? Py_True : Py_False, NULL);
        if (!result)
            PyErr_Restore(type, error, traceback);
        else if (!told)
            Py_SETREF(result, result == Py_True ? give_back(lock) : NULL);
        Py_XDECREF(told);
    }
    Py_XDECREF(wait);
    Py_DECREF(listener);
    return result;
}

static inline PyObject *acquire(Method original, PyObject *lock, void *second, void *third, void *fourth)
{
    if (!before_wait)
        return original(lock, second, third, fourth);
    Hold *hold = &holds[place_of_address(lock, PLACE_BITS)];
    unsigned long thread = PyThread_get_thread_ident();
    /* A thread that asks for a lock of its own is re-entering it, or waiting for a signal. */
    if (unlikely(hold->lock == lock && (hold->depth ? hold->thread != thread : hold->waiters > 0)))
        return acquire_contended(hold, original, lock, second, third, fourth);
    PyObject *result = original(lock, second, third, fourth);
    if (result == Py_True)
        note_taken(hold, lock, thread, false);
    return result;
}

static inline PyObject *release(Method original, PyObject *lock, void *second, void *third, void *fourth)
{
    PyObject *result = original(lock, second, third, fourth);
    Hold *hold = &holds[place_of_address(lock, PLACE_BITS)];
    if (!result || hold->lock != lock || !hold->depth)
        return result;
    hold->depth = hold->thread == PyThread_get_thread_ident() ? hold->depth - 1 : 0;
    if (likely(hold->depth || !hold->tells_release) || !after_release)
        return result;
    hold->tells_release = false;
    PyObject *told = PyObject_CallFunction(after_release, "N", PyLong_FromVoidPtr(lock));
    if (!told)
        Py_CLEAR(result);
    Py_XDECREF(told);
    return result;
}

#define REPLACEMENT(name, action) \
    static Method original_##name; \
    static PyObject *name(PyObject *lock, void *second, void *third, void *fourth) \
    { \
        return action(original_##name, lock, second, third, fourth); \
    }

REPLACEMENT(lock_acquire, acquire)
REPLACEMENT(lock_enter, acquire)
REPLACEMENT(lock_release, release)
REPLACEMENT(lock_exit, release)
REPLACEMENT(rlock_acquire, acquire)
REPLACEMENT(rlock_enter, acquire)
REPLACEMENT(rlock_release, release)
REPLACEMENT(rlock_exit, release)

static void replace(PyTypeObject *type, const char *name, Method replacement, Method *original)
{
    for (PyMethodDef *method = type->tp_methods; method && method->ml_name && !*original; method++) {
        if (strcmp(method->ml_name, name) == 0) {
            *original = (Method)(void (*)(void))method->ml_meth;
            method->ml_meth = (PyCFunction)(void (*)(void))replacement;
        }
    }
}

#define REPLACE_METHODS(type, prefix) \
    replace(type, "acquire", prefix##_acquire, &original_##prefix##_acquire); \
    replace(type, "__enter__", prefix##_enter, &original_##prefix##_enter); \
    replace(type, "release", prefix##_release, &original_##prefix##_release); \
    replace(type, "__exit__", prefix##_exit, &original_##prefix##_exit)

static void forget_holds(void)
{
    memset(holds, 0, sizeof holds);
}

static PyObject *watch_locks(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyTypeObject *lock, *rlock;
    PyObject *before, *after, *released;
    if (!PyArg_ParseTuple(args, "O!O!OOO", &PyType_Type, &lock, &PyType_Type, &rlock, &before, &after, &released))
        return NULL;
    forget_holds();
    Py_XSETREF(before_wait, Py_NewRef(before));
    Py_XSETREF(after_wait, Py_NewRef(after));
    Py_XSETREF(after_release, Py_NewRef(released));
    REPLACE_METHODS(lock, lock);
    REPLACE_METHODS(rlock, rlock);
    Py_RETURN_NONE;
}

static PyObject *ignore_locks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    Py_CLEAR(before_wait);
    Py_CLEAR(after_release);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"watch_locks", watch_locks, METH_VARARGS,
     "watch_locks(LockType, RLock, before, after, released): around a wait, call before(address, holding_thread) and, "
     "unless that gives None, after(what_it_gave, got_the_lock). Call released(address) when a known holder lets go."},
    {"ignore_locks", ignore_locks, METH_NOARGS, "Call no more listeners."},
    {NULL, NULL, 0, NULL},
};

int locks_add_to(PyObject *module)
{
    pthread_atfork(NULL, NULL, forget_holds);
    return PyModule_AddFunctions(module, methods);
}
