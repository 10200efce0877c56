#include "queues/tcp.h"

#include <sys/ioctl.h>

int unread_bytes(int descriptor)
{
    int size = 0;
    return ioctl(descriptor, FIONREAD, &size) == 0 ? size : 0;
}

#ifdef __linux__

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "queues/moments.h"

#define STATE_LISTENING 10

static bool read_info(int descriptor, struct tcp_info *info)
{
    socklen_t size = sizeof *info;
    *info = (struct tcp_info){0};
    return getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, info, &size) == 0;
}

/* The kernel counts these ages in ticks of 1 to 10 ms, so an event lies somewhere within one tick. A recent one is put
   at the end of its tick, so that a request which did not wait is never said to have. Others are put in the middle. */
static int64_t moment_of(uint32_t milliseconds_ago, int64_t now)
{
    static int64_t tick;
    struct timespec time;
    if (!milliseconds_ago)
        return now;
    if (!tick && clock_getres(CLOCK_MONOTONIC_COARSE, &time) == 0)
        tick = nanoseconds_of(time);
    /* This clock stands at the latest tick, or up to one tick before it. */
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    int64_t since_tick = tick ? (now - nanoseconds_of(time)) % tick : 0, age = milliseconds_ago * MILLISECOND;
    int64_t moment = now - since_tick - age + (age < 2 * tick ? tick : tick / 2);
    return moment < now ? moment : now;
}

bool tcp_times(int descriptor, TcpTimes *times)
{
    struct tcp_info info;
    if (!read_info(descriptor, &info) || info.tcpi_state == STATE_LISTENING)
        return false;
    int64_t now = moment_now();
    times->received = moment_of(info.tcpi_last_data_recv, now);
    times->sent = info.tcpi_data_segs_out ? moment_of(info.tcpi_last_data_sent, now) : 0;
    times->round_trip = info.tcpi_data_segs_out ? info.tcpi_min_rtt * INT64_C(1000) : 0;
    times->bytes_received = (int64_t)info.tcpi_bytes_received;
    return true;
}

bool tcp_listener_was_full(int descriptor)
{
    struct tcp_info info;
    /* On a listener, these two fields hold the length of its queue and the limit. */
    return read_info(descriptor, &info) && info.tcpi_state == STATE_LISTENING && info.tcpi_unacked >= info.tcpi_sacked;
}

#else

bool tcp_times(int descriptor, TcpTimes *times)
{
    (void)descriptor, (void)times;
    return false;
}

bool tcp_listener_was_full(int descriptor)
{
    (void)descriptor;
    return false;
}

#endif
