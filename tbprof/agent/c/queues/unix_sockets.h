/* Linux keeps no times for a Unix socket, so a thread of ours notes when clients connect and when their data comes.
 *
 * It starts with the first connection on such a socket. It runs no Python, and reads nothing from the sockets. */
#pragma once

#include <stdint.h>

/* Watch a connection that was just accepted, and its listener. Returns when its client connected, or 0 if unknown. */
int64_t unix_watch(int listener, int connection);
/* When the latest data came in on a watched connection, or 0 if unknown. */
int64_t unix_received(int connection);
/* In a forked child, which has no such thread. */
void unix_forget(void);
