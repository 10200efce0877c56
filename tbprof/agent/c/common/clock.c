#define _GNU_SOURCE /* for RUSAGE_THREAD */
#include "common/clock.h"

#include <sys/resource.h>

#define BUSY_GAP_NANOSECONDS 20000
#define FIRST_MEASUREMENT_NANOSECONDS 300000

/* On macOS, CLOCK_MONOTONIC moves in steps of a microsecond, which is longer than most calls. */
#ifdef __APPLE__
#define FINE_CLOCK CLOCK_UPTIME_RAW
#else
#define FINE_CLOCK CLOCK_MONOTONIC
#endif

ClockSource clock_source;
double nanoseconds_per_tick = 1;
int64_t longest_busy_gap = BUSY_GAP_NANOSECONDS;

typedef struct {
    int64_t ticks, nanoseconds;
} Reading;

static Reading first;
static int64_t scripted_wall, scripted_cpu;

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    return clock_gettime(clock, &time) ? -1 : time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

int64_t clock_portable_ticks(void)
{
    return clock_source == SOURCE_SCRIPTED ? scripted_wall : read_clock(FINE_CLOCK);
}

int64_t monotonic_nanoseconds(void)
{
    return read_clock(FINE_CLOCK);
}

/* The tightest of a few tries, in case the thread is interrupted between the two clocks. */
static Reading read_both(void)
{
    Reading best = {0, 0};
    int64_t narrowest = INT64_MAX;
    for (int try = 0; try < 5; try++) {
        int64_t before = clock_ticks(), nanoseconds = read_clock(FINE_CLOCK), width = clock_ticks() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (Reading){before + width / 2, nanoseconds};
        }
    }
    return best;
}

void clock_refine(void)
{
    if (clock_source == SOURCE_TSC) {
        Reading now = read_both();
        nanoseconds_per_tick = (double)(now.nanoseconds - first.nanoseconds) / (double)(now.ticks - first.ticks);
    }
    longest_busy_gap = to_ticks(BUSY_GAP_NANOSECONDS);
}

void clock_start(ClockSource source)
{
#ifndef __x86_64__
    if (source == SOURCE_TSC)
        source = SOURCE_MONOTONIC;
#endif
    /* A later recording goes on with the length of a tick that the earlier ones measured. */
    if (source == SOURCE_TSC && clock_source == SOURCE_TSC)
        return;
    clock_source = source;
    nanoseconds_per_tick = 1;
    if (source == SOURCE_TSC) {
        first = read_both();
        while (read_clock(FINE_CLOCK) - first.nanoseconds < FIRST_MEASUREMENT_NANOSECONDS)
            continue;
    }
    clock_refine();
}

void clock_advance_script(int64_t wall, int64_t cpu)
{
    scripted_wall += wall;
    scripted_cpu += cpu;
}

#ifdef __APPLE__

CpuClock cpu_clock_of(pthread_t thread)
{
    return pthread_mach_thread_np(thread);
}

static int64_t read_cpu(CpuClock clock)
{
    thread_basic_info_data_t info;
    mach_msg_type_number_t count = THREAD_BASIC_INFO_COUNT;
    if (thread_info(clock, THREAD_BASIC_INFO, (thread_info_t)&info, &count) != KERN_SUCCESS)
        return -1;
    int64_t seconds = (int64_t)info.user_time.seconds + info.system_time.seconds;
    return (seconds * 1000000 + info.user_time.microseconds + info.system_time.microseconds) * 1000;
}

#else

CpuClock cpu_clock_of(pthread_t thread)
{
    clockid_t clock = CLOCK_THREAD_CPUTIME_ID;
    pthread_getcpuclockid(thread, &clock);
    return clock;
}

#define read_cpu read_clock

#endif

CpuClock cpu_clock_of_this_thread(void)
{
    return cpu_clock_of(pthread_self());
}

int64_t cpu_clock_read(CpuClock clock)
{
    return clock_source == SOURCE_SCRIPTED ? scripted_cpu : read_cpu(clock);
}

Switches switches_of_this_thread(void)
{
#ifdef RUSAGE_THREAD
    struct rusage usage;
    if (clock_source != SOURCE_SCRIPTED && !getrusage(RUSAGE_THREAD, &usage))
        return (Switches){usage.ru_nvcsw, usage.ru_nivcsw};
#endif
    return (Switches){0, 0};
}
