#include "sampler/absences.h"

#include "recorder/gil.h"

/* Reading and recording a stack takes a hundredth of this. Shorter absences are timed, but their stacks are sampled. */
#define LONG_ABSENCE_NANOSECONDS 200000

void note_gil_wait(Thread *thread, int64_t now)
{
    uintptr_t holder = gil_is_held_for_program ? LABEL_KEY(recorder.default_tag, UNKNOWN_ROLE) : sampler.holder_label;
    GilShare *share = thread->gil_waits;
    while (share < thread->gil_waits + GIL_HOLDERS - 1 && share->ticks && share->holder != holder)
        share++;
    *share = (GilShare){holder, share->ticks + now - thread->waiting_since};
    thread->waiting_since = now;
}

/* Moves the thread's waits for the GIL into the sighting. Waiting for tbprof's own thread is a cost, and no wait. */
static void take_gil_waits(Thread *thread, Sighting *absence)
{
    Times *times = &absence->times;
    for (int index = 0; index < GIL_HOLDERS && thread->gil_waits[index].ticks; index++) {
        GilShare share = thread->gil_waits[index];
        share.ticks = clamp(share.ticks, 0, times->waited - times->gil);
        if (share.holder == LABEL_KEY(recorder.profiler_tag, (uint16_t)share.holder)) {
            times->wall -= share.ticks;
            times->waited -= share.ticks;
        } else {
            times->gil += share.ticks;
            absence->gil_waits[index] = share;
        }
    }
}

/* Whether the calling thread has asked to wait for nothing since this was last called, or has been thrown off its core. */
static bool lost_its_core(Thread *thread, bool holds_the_gil)
{
    Switches before = thread->switches, now = thread->switches = switches_of_this_thread();
    /* Code that keeps the GIL hardly ever waits for anything else. */
    return now.voluntary == before.voluntary || (holds_the_gil && now.forced != before.forced);
}

Times note_time_off_cpu(Thread *thread, int64_t now)
{
    int64_t lost = thread_take_time_off_cpu(thread, now);
    Sighting *absence = lost > longest_busy_gap ? sighting_add(ABSENCE, thread, now - lost, now) : NULL;
    if (!absence)
        return (Times){0};
    bool is_brief = lost < to_ticks(LONG_ABSENCE_NANOSECONDS);
    return absence->times = (Times){.wall = lost, .waited = lost, .core = is_brief || lost_its_core(thread, true) ? lost : 0};
}

static void take_stack(Sighting *sighting, const Thread *thread)
{
    walk.count = 0;
    walk_up_from(top_frame_of(thread->state));
    sighting_take_stack(sighting, true);
}

void begin_absence(Thread *thread, int64_t now)
{
    /* The timer misses a stretch without a core if it had none itself. That time must not pass for part of the absence. */
    Times lost = now - thread->wall_at_cpu_read >= to_ticks(LONG_ABSENCE_NANOSECONDS) ? note_time_off_cpu(thread, now) : (Times){0};
    Sighting *sample = lost.waited ? sighting_add(SAMPLE, thread, now, now) : NULL;
    if (sample) {
        sample->times = lost;
        take_stack(sample, thread);
    }
    thread->away_since = now;
}

/* The timer sees only the thread with the GIL, so brief absences keep a count of their own towards the next sample. */
static void sample_now_and_then(Thread *thread, int64_t now, int64_t length, Times times)
{
    static uint64_t seed = 2;
    static int64_t interval, passed;
    if ((passed += length) < interval)
        return;
    /* Every sample weighs the same, whichever absence it falls in. Longer ones are hit more often. */
    double scale = (double)(interval > length ? interval : length) / (double)length;
    passed = passed - interval < length && interval > length ? passed - interval : 0;
    interval = draw_interval(&seed);
    Sighting *sample = sighting_add(SAMPLE, thread, now, now);
    if (sample) {
        sample->times = (Times){.wall = (int64_t)((double)times.wall * scale), .waited = (int64_t)((double)times.waited * scale),
                                .gil = (int64_t)((double)times.gil * scale)};
        take_stack(sample, thread);
    }
}

void note_absence(Thread *thread, int64_t now)
{
    int64_t length = now - thread->away_since;
    if (length <= 0)
        return;
    if (thread->waiting_since)
        note_gil_wait(thread, now);
    bool is_long = length >= to_ticks(LONG_ABSENCE_NANOSECONDS);
    int64_t waited = length > longest_busy_gap ? clamp(thread_take_time_off_cpu(thread, now), 0, length) : 0;
    /* The busy part of a brief one is brief work like any other. */
    int64_t logged = is_long ? length : waited > longest_busy_gap / 2 ? waited : 0;
    Times times = {.wall = length};
    Sighting *absence = logged ? sighting_add(ABSENCE, thread, now - logged, now) : NULL;
    if (absence) {
        absence->times = (Times){.wall = logged, .waited = waited};
        take_gil_waits(thread, absence);
        times = absence->times;
        times.wall += length - logged;
    }
    if (absence && is_long) {
        /* A plain wait would gain nothing from the system call. */
        bool may_lack_a_core = thread == sampler.holder && length - waited > to_ticks(LONG_ABSENCE_NANOSECONDS) && waited > longest_busy_gap;
        absence->times.core = may_lack_a_core && lost_its_core(thread, false) ? times.waited - times.gil : 0;
        take_stack(absence, thread);
        thread->busy_since = now;
    } else if (!is_long) {
        sample_now_and_then(thread, now, length, times);
    }
    if (thread->gil_waits[0].ticks)
        memset(thread->gil_waits, 0, sizeof thread->gil_waits);
    thread->away_since = now;
}
