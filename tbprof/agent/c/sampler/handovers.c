#include "sampler/handovers.h"

#include <errno.h>
#include <pthread.h>

#include "common/redirect.h"
#include "recorder/gil.h"
#include "sampler/absences.h"
#include "sampler/glimpses.h"
#include "sampler/timer.h"

/* How long a waiter leaves the GIL to a thread that may have dropped it only to be sampled, and to one that surely has. */
#define GRACE_NANOSECONDS 100000
#define LONG_GRACE_NANOSECONDS 20000000

/* The GIL's mutex guards these. */
static unsigned waiters;
static unsigned long asked_drops, plain_drops; /* those that the timer asked for, and the others */
static bool dropped_at_safe_point;

/* For a thread without the GIL, which may not search the list of threads. */
static _Thread_local struct {
    Thread *thread;
    unsigned generation;
} mine;

/* A thread that was asked to drop the GIL may have been about to drop it in any case, in some call. Most are not, and
   those all come here from the evaluation loop by the same way, and so at the same depth of the C stack. */
static bool is_at_usual_depth(const Thread *thread)
{
    static uintptr_t usual;
    static int lead;
    uintptr_t depth = evaluation_loop_of(thread->state) - (uintptr_t)__builtin_frame_address(0);
    usual = lead ? usual : depth;
    lead = (int)clamp(lead + (depth == usual ? 1 : -1), 0, 1000);
    return depth == usual && lead > 2;
}

static void on_drop(void)
{
    Thread *thread = sampler.holder;
    bool was_asked = timer_withdraw_request();
    ++*(was_asked ? &asked_drops : &plain_drops);
    dropped_at_safe_point = was_asked && thread && is_at_usual_depth(thread);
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
    begin_absence(thread, clock_ticks());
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
        /* If the grace ends with another sample's signal, the holder gets another. */
        for (unsigned long seen = ~asked_drops; !gil->locked && plain_drops == drops && seen != asked_drops;) {
            seen = asked_drops;
            int64_t due = monotonic_nanoseconds() + (dropped_at_safe_point ? LONG_GRACE_NANOSECONDS : GRACE_NANOSECONDS);
            due = clamp(due, 0, until->tv_sec * INT64_C(1000000000) + until->tv_nsec);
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
