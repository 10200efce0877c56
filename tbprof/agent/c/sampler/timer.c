#include "sampler/timer.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "sampler/glimpses.h"

#ifdef __linux__
#include <sys/prctl.h>
#include <sys/syscall.h>
#endif

#define IDLE_TICKS_BEFORE_SLEEP 4
/* The interpreter's queue of calls is short, and the program uses it too. */
#define MOST_UNANSWERED 2

static pthread_t thread;
static int (*answer)(void *);
static atomic_int unanswered;
/* Held while the interpreter's own lock on that queue may be, so that no child inherits that one locked. */
static pthread_mutex_t asking = PTHREAD_MUTEX_INITIALIZER;
/* The GIL's mutex guards these. */
static pthread_cond_t alarm_clock;
static bool running, asleep, has_requested_drop;

/* A tick that has to wait for the busy thread's core would always find that thread gone to sleep. */
static void ask_to_be_punctual(void)
{
#ifdef __linux__
    prctl(PR_SET_NAME, "tbprof-sampler");
    prctl(PR_SET_TIMERSLACK, 1000UL);
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } scheduling;
    /* From Linux 6.12, a thread that asks for short turns gets them sooner. It gets no more time. */
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) == 0 && scheduling.policy == SCHED_OTHER) {
        scheduling.runtime = 100000;
        syscall(SYS_sched_setattr, 0, &scheduling, 0);
    }
#endif
}

static void wait_for(int64_t ticks)
{
    int64_t due = monotonic_nanoseconds() + to_nanoseconds(ticks);
    struct timespec until = {due / 1000000000, due % 1000000000};
    while (running && pthread_cond_timedwait(&alarm_clock, sampler.gil.mutex, &until) == 0)
        continue;
}

static void ask_for_stack(void)
{
    if (!HAS_PENDING_CALLS) {
        /* The holder lets go at its next safe point, is seen there by handovers.c, and takes the GIL straight back. */
        if (!drop_is_requested(sampler.interpreter)) {
            has_requested_drop = true;
            request_drop(sampler.interpreter, true);
        }
    } else if (unanswered < MOST_UNANSWERED) {
        pthread_mutex_unlock(sampler.gil.mutex);
        pthread_mutex_lock(&asking);
        unanswered++;
        if (!call_at_safe_point(sampler.interpreter, answer))
            unanswered--;
        pthread_mutex_unlock(&asking);
        pthread_mutex_lock(sampler.gil.mutex);
    }
}

static void *run(void *Py_UNUSED(nothing))
{
    ask_to_be_punctual();
    uint64_t seed = (uint64_t)clock_ticks();
    pthread_mutex_lock(sampler.gil.mutex);
    for (int64_t last = clock_ticks(), idle_ticks = 0; running;) {
        int64_t pause = draw_interval(&seed);
        if (idle_ticks >= IDLE_TICKS_BEFORE_SLEEP) {
            for (asleep = true; running && asleep;)
                pthread_cond_wait(&alarm_clock, sampler.gil.mutex);
            /* Go on as if the ticks had never stopped, so that work which follows a quiet spell is seen from its start. */
            pause -= sampler.interval / 2;
            last = clock_ticks() + pause - sampler.interval;
            idle_ticks = 0;
        }
        wait_for(pause);
        int64_t now = clock_ticks();
        Thread *holder = sampler.holder;
        if (running && holder && !interpreter_is_ending()) {
            /* A tick that comes late stands for more, but not for time in which this thread was waiting. */
            glimpse_holder(clamp(now - last, 0, now - holder->busy_since + 2 * sampler.interval));
            idle_ticks = holder->latest_tag == recorder.profiler_tag ? idle_ticks : 0;
            ask_for_stack();
        } else {
            idle_ticks++;
        }
        last = now;
    }
    pthread_mutex_unlock(sampler.gil.mutex);
    return NULL;
}

int timer_start(int (*at_safe_point)(void *))
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
#ifdef __linux__
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
#endif
    pthread_cond_init(&alarm_clock, &attributes);
    pthread_condattr_destroy(&attributes);
    answer = at_safe_point;
    running = true;
    asleep = false;
    /* A thread starts with its parent's mask, and every signal is meant for one of the program's threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int error = pthread_create(&thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        running = false;
    return error;
}

void timer_stop(void)
{
    if (!running)
        return;
    pthread_mutex_lock(sampler.gil.mutex);
    running = false;
    timer_withdraw_request();
    pthread_cond_signal(&alarm_clock);
    pthread_mutex_unlock(sampler.gil.mutex);
    pthread_join(thread, NULL);
}

void timer_wake(void)
{
    if (unlikely(asleep)) {
        asleep = false;
        pthread_cond_signal(&alarm_clock);
    }
}

void timer_note_answer(void)
{
    unanswered--;
}

bool timer_withdraw_request(void)
{
    if (likely(!has_requested_drop))
        return false;
    has_requested_drop = false;
    request_drop(sampler.interpreter, false);
    return true;
}

void timer_before_fork(void)
{
    pthread_mutex_lock(&asking);
}

void timer_after_fork(bool in_child)
{
    pthread_mutex_unlock(&asking);
    if (in_child) {
        running = asleep = false;
        timer_withdraw_request();
    }
}
