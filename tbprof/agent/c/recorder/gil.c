#include "recorder/gil.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/redirect.h"
#include "internals.h"

#define HOLDERS_KEPT 8

/* Its thread adds to it without the GIL, while one that has the GIL may be taking from it. */
typedef struct {
    _Atomic(const void *) holder;
    _Atomic int64_t ticks;
} Wait;

typedef struct {
    const Lane *lane; /* NULL once the thread has ended */
    int32_t tag;
    uint16_t role;
    Wait waits[HOLDERS_KEPT];
} Thread;

Table gil_holders;
_Atomic bool gil_is_held_for_program;
static Gil *gil;
/* By thread state, whose address is only ever compared. */
static Table threads;
static _Thread_local Thread *this_thread;

static int timed_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *until)
{
    if (condition != &gil->released || !this_thread)
        return pthread_cond_timedwait(condition, mutex, until);
    Wait *waits = this_thread->waits;
    const void *holder = gil_is_held_for_program ? NULL : gil->holder;
    int64_t began = clock_ticks();
    int status = pthread_cond_timedwait(condition, mutex, until), index = 0;
    while (index < HOLDERS_KEPT - 1 && waits[index].ticks && waits[index].holder != holder)
        index++;
    waits[index].holder = holder;
    waits[index].ticks += clock_ticks() - began;
    return status;
}

bool gil_watch(void)
{
    gil = parts_of_the_gil().state;
    return redirect((void *)PyEval_SaveThread, "pthread_cond_timedwait", (void *)timed_wait);
}

void gil_add_wait(uintptr_t waiter, uintptr_t holder, int64_t ticks)
{
    int64_t *sum = table_get_or_add(&gil_holders, waiter, holder, sizeof(int64_t));
    if (sum)
        *sum += ticks;
}

void gil_note_thread(Lane *lane)
{
    Thread *thread = table_get_or_add(&threads, (uintptr_t)PyThreadState_Get(), 0, sizeof(Thread));
    if (!thread)
        return;
    thread->lane = lane;
    thread->tag = lane ? recorder.default_tag : recorder.profiler_tag;
    thread->role = lane ? lane->role : UNKNOWN_ROLE;
    this_thread = thread;
}

void gil_forget_lane(const Lane *lane)
{
    Thread *thread = table_get(&threads, (uintptr_t)lane->thread, 0);
    if (!thread || thread->lane != lane)
        return;
    thread->lane = NULL;
    /* Another thread may get a state at the same address. */
    if (thread == this_thread)
        this_thread = NULL;
}

/* The holder has not run since it let go, or hardly, so its stack still says what it was doing. */
static uintptr_t label_now(const void *state)
{
    const Thread *holder = table_get(&threads, (uintptr_t)state, 0);
    if (!holder)
        return LABEL_KEY(recorder.default_tag, UNKNOWN_ROLE);
    return LABEL_KEY(holder->lane ? recorder.source->tag_now(holder->lane) : holder->tag, holder->role);
}

GilWait gil_take_waits(const Lane *lane, int64_t most, double share)
{
    GilWait taken = {0, 0};
    Thread *thread = table_get(&threads, (uintptr_t)lane->thread, 0);
    for (int index = 0; thread && index < HOLDERS_KEPT; index++) {
        Wait *wait = &thread->waits[index];
        if (!wait->ticks)
            continue;
        uintptr_t holder = label_now(wait->holder);
        int64_t ticks = clamp(atomic_exchange(&wait->ticks, 0), 0, most - taken.program - taken.profiler);
        if (holder == LABEL_KEY(recorder.profiler_tag, (uint16_t)holder)) {
            taken.profiler += ticks;
        } else if (ticks) {
            taken.program += ticks;
            uintptr_t waiter = LABEL_KEY(recorder.source->tag_now(lane), lane->role);
            gil_add_wait(waiter, holder, (int64_t)((double)ticks * share));
        }
    }
    return taken;
}
