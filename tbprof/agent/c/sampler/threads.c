#include "sampler/threads.h"

#include <pthread.h>

#define BUCKETS 1024

Sampler sampler;
static Thread *buckets[BUCKETS];

static Thread *new_thread(PyThreadState *state)
{
    Thread *thread = calloc(1, sizeof(Thread));
    Track *track = calloc(1, sizeof(Track));
    if (!thread || !track) {
        free(thread);
        free(track);
        out_of_memory = true;
        return NULL;
    }
    int64_t now = clock_ticks();
    *track = (Track){.lane.timed_until = now, .thread = thread};
    *thread = (Thread){state, state->id, state->thread_id, track, recorder.default_tag, UNKNOWN_ROLE, .busy_since = now};
    track->tag = thread->latest_tag;
    thread->next = buckets[state->id % BUCKETS];
    return buckets[state->id % BUCKETS] = thread;
}

Thread *thread_of(PyThreadState *state)
{
    if (!state || state->interp != sampler.interpreter)
        return NULL;
    for (Thread *thread = buckets[state->id % BUCKETS]; thread; thread = thread->next)
        if (thread->id == state->id)
            return thread;
    Thread *thread = new_thread(state);
    if (thread) {
        /* Until a new thread has taken the GIL, its state may have the ident of the thread that started it. */
        if (state == sampler.gil.state->holder)
            thread->ident = (unsigned long)pthread_self();
        thread->cpu_clock = cpu_clock_of((pthread_t)thread->ident);
        thread_take_time_off_cpu(thread, thread->busy_since);
    }
    return thread;
}

void thread_unlist(Thread *thread)
{
    Thread **link = &buckets[thread->id % BUCKETS];
    while (*link != thread)
        link = &(*link)->next;
    *link = thread->next;
}

void threads_for_each(void (*visit)(Thread *))
{
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        for (Thread *thread = buckets[bucket], *next; thread; thread = next) {
            next = thread->next;
            visit(thread);
        }
    }
}

int64_t thread_take_time_off_cpu(Thread *thread, int64_t now)
{
    int64_t cpu = cpu_clock_read(thread->cpu_clock);
    int64_t off_cpu = now - thread->wall_at_cpu_read - (cpu < 0 ? 0 : to_ticks(cpu - thread->cpu_at_cpu_read));
    thread->wall_at_cpu_read = now;
    thread->cpu_at_cpu_read = cpu;
    return off_cpu > 0 ? off_cpu : 0;
}

int64_t draw_interval(uint64_t *seed)
{
    *seed = *seed * UINT64_C(6364136223846793005) + 1;
    return sampler.interval / 2 + (int64_t)((double)(*seed >> 11) * 0x1p-53 * (double)sampler.interval);
}

Label label_of_value(PyObject *value)
{
    if (value && Py_IS_TYPE(value, &AccountType))
        return ((Account *)value)->ended_at ? (Label){recorder.default_tag, NULL} : label_of_account((Account *)value);
    return (Label){value && PyLong_CheckExact(value) ? (int32_t)PyLong_AsUnsignedLongMask(value) : recorder.default_tag, NULL};
}

Label label_in(PyObject *context)
{
    return label_of_value(value_in_context(context, recorder.label_variable));
}

void track_add_boundary(Track *track, Label label, Frame frame)
{
    track->boundaries[track->boundary_count++ % BOUNDARIES] = (Boundary){identity_of(label), frame.address, frame.code, false};
}
