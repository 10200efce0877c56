/* What Linux remembers of a TCP socket. Asking changes nothing on the socket. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MOST_DESCRIPTORS 65536 /* of which anything is remembered */

typedef struct {
    int64_t received; /* when the latest data came in */
    int64_t sent;     /* when the latest data went out, or 0 if none has */
    int64_t round_trip;
    int64_t bytes_received;
} TcpTimes;

/* False for anything but a connected TCP socket, and on other systems. */
bool tcp_times(int descriptor, TcpTimes *times);
/* Whether a listener's queue had no room left before the latest accept(), so that the kernel turned clients away. */
bool tcp_listener_was_full(int descriptor);
/* For a socket of any family. */
int unread_bytes(int descriptor);
