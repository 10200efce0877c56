/* The two clocks. Wall time is kept in ticks, which are cheap to read, and cpu time in nanoseconds. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#ifdef __APPLE__
#include <mach/mach.h>
typedef mach_port_t CpuClock;
#else
typedef clockid_t CpuClock;
#endif

typedef enum { SOURCE_MONOTONIC, SOURCE_TSC, SOURCE_SCRIPTED } ClockSource;

extern ClockSource clock_source;
extern double nanoseconds_per_tick;
/* A thread cannot be descheduled and back in less than this many ticks, so a shorter gap is all cpu time. */
extern int64_t longest_busy_gap;

void clock_start(ClockSource source);
/* Measure the tick again, over all the time since the start. */
void clock_refine(void);
void clock_advance_script(int64_t wall, int64_t cpu);
int64_t clock_portable_ticks(void);
/* As Python's time.monotonic_ns, which the moments in a recording are on. */
int64_t monotonic_nanoseconds(void);

CpuClock cpu_clock_of(pthread_t thread);
CpuClock cpu_clock_of_this_thread(void);
/* Negative if the clock cannot be read. */
int64_t cpu_clock_read(CpuClock clock);

/* How often a thread has left its core: to wait for something, and because another was given it. */
typedef struct {
    long voluntary, forced;
} Switches;

/* Zeros where the system does not count them for each thread. */
Switches switches_of_this_thread(void);

static inline int64_t clock_ticks(void)
{
#ifdef __x86_64__
    if (clock_source == SOURCE_TSC)
        return (int64_t)__builtin_ia32_rdtsc();
#endif
    return clock_portable_ticks();
}

static inline int64_t to_ticks(int64_t nanoseconds)
{
    return (int64_t)((double)nanoseconds / nanoseconds_per_tick);
}

static inline long long to_nanoseconds(int64_t ticks)
{
    /* Counters on different cores can disagree by a few ticks. */
    return ticks > 0 ? (long long)((double)ticks * nanoseconds_per_tick + 0.5) : 0;
}

static inline int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value > most ? most : value < least ? least : value;
}
