#include "sampler/handovers.h"

#include <errno.h>
#include <pthread.h>

#include "common/redirect.h"
#include "recorder/gil.h"
#include "sampler/absences.h"
#include "sampler/glimpses.h"
#include "sampler/timer.h"

/* How long a waiter leaves the GIL to a thread that may have dropped it only to be sampled. */
#define GRACE_NANOSECONDS 100000

/* The GIL's mutex guards these. */
static unsigned waiters;
static unsigned long plain_drops; /* those that the timer did not ask for */

/* For a thread without the GIL, which may not search the list of threads. */
static _Thread_local struct {
    Thread *thread;
    unsigned generation;
} mine;

static void on_drop(void)
{
    Thread *thread = sampler.holder;
    plain_drops += !timer_withdraw_request();
    sampler.holder = NULL;
    mine.thread = NULL;
    if (!thread)
        return;
    const void *top = thread->state == sampler.gil.state->holder ? top_frame_of(thread->state) : NULL;
    if (!next_frame(&top, &(Frame){0})) {
        /* Its state may be freed from here on, and nobody would say so. If it comes back, it is a new thread. */
        glimpses_forget();
        int64_t now = clock_ticks();
        thread_unlist(thread);
        sighting_add(THREAD_END, thread, now, now);
        return;
    }
    glimpses_serve(thread);
    if (waiters)
        sampler.holder_label = LABEL_KEY(thread->latest_tag = label_in(context_of(thread->state)).tag, thread->role);
    mine.thread = thread;
    mine.generation = sampler.generation;
    thread->away_since = clock_ticks();
}

static void on_take(void)
{
    Thread *thread = sampler.holder = thread_of((PyThreadState *)sampler.gil.state->holder);
    if (!thread)
        return;
    if (thread->away_since)
        note_absence(thread, clock_ticks());
    thread->away_since = 0;
    sampler.holder_label = LABEL_KEY(thread->latest_tag, thread->role);
    if (thread->latest_tag != recorder.profiler_tag)
        timer_wake();
}

/* The interpreter holds the GIL's mutex for both signals, so no other thread can run Python meanwhile. */
static int signal_condition(pthread_cond_t *condition)
{
    if ((condition == &sampler.gil.state->released || condition == sampler.gil.taken) && sampler.active) {
        int error = errno;
        (condition == sampler.gil.taken ? on_take : on_drop)();
        errno = error;
    }
    return pthread_cond_signal(condition);
}

/* A drop for a sample must neither give a waiter the GIL early nor restart its wait, after which it asks for the GIL. */
static int wait_through_samples(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *until)
{
    const Gil *gil = sampler.gil.state;
    unsigned long drops = plain_drops, switches = gil->switches;
    for (;;) {
        int status = pthread_cond_timedwait(condition, mutex, until);
        if (HAS_PENDING_CALLS || status || !sampler.active || plain_drops != drops)
            return status;
        if (!gil->locked) {
            /* The holder may have been about to drop it in any case. Only time can tell. */
            int64_t due = monotonic_nanoseconds() + GRACE_NANOSECONDS;
            pthread_cond_timedwait(condition, mutex, &(struct timespec){due / 1000000000, due % 1000000000});
        }
        if (!gil->locked || gil->switches != switches || plain_drops != drops)
            return 0;
    }
}

static Thread *waiting_thread(void)
{
    return sampler.active && mine.generation == sampler.generation ? mine.thread : NULL;
}

static int timed_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *until)
{
    if (condition != &sampler.gil.state->released)
        return pthread_cond_timedwait(condition, mutex, until);
    Thread *thread = waiting_thread();
    if (thread)
        thread->waiting_since = clock_ticks();
    waiters++;
    int status = wait_through_samples(condition, mutex, until);
    waiters--;
    if ((thread = waiting_thread()) && thread->waiting_since) {
        note_gil_wait(thread, clock_ticks());
        thread->waiting_since = 0;
    }
    /* The interpreter is about to make a request of its own, which `on_drop` must not take back. */
    if (status == ETIMEDOUT)
        timer_withdraw_request();
    return status;
}

static bool redirect_interpreter(const char *name, void *replacement)
{
    return redirect((void *)PyEval_SaveThread, name, replacement);
}

static _Thread_local int signals_heard;

static int count_signal(pthread_cond_t *condition)
{
    signals_heard += condition == &sampler.gil.state->released || condition == sampler.gil.taken;
    return pthread_cond_signal(condition);
}

bool handovers_can_be_heard(void)
{
    static bool heard;
    if (!heard && redirect_interpreter("pthread_cond_signal", (void *)count_signal)) {
        PyEval_RestoreThread(PyEval_SaveThread());
        heard = signals_heard >= 2;
        redirect_interpreter("pthread_cond_signal", (void *)pthread_cond_signal);
    }
    return heard;
}

void handovers_watch(void)
{
    redirect_interpreter("pthread_cond_signal", (void *)signal_condition);
    redirect_interpreter("pthread_cond_timedwait", (void *)timed_wait);
}

void handovers_ignore(void)
{
    redirect_interpreter("pthread_cond_signal", (void *)pthread_cond_signal);
    redirect_interpreter("pthread_cond_timedwait", (void *)pthread_cond_timedwait);
}

void handovers_forget_waiters(void)
{
    waiters = 0;
}
