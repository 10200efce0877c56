/* Moments here are nanoseconds on the clock that units of work are timed with, which is Python's time.monotonic_ns. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND INT64_C(1000000)

static inline int64_t nanoseconds_of(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static inline int64_t moment_now(void)
{
    struct timespec time;
#ifdef __APPLE__
    clock_gettime(CLOCK_UPTIME_RAW, &time);
#else
    clock_gettime(CLOCK_MONOTONIC, &time);
#endif
    return nanoseconds_of(time);
}
