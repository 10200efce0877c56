/* Hears each time that a thread drops the GIL, waits for it or takes it.
 *
 * It assumes that the interpreter does these through pthread_cond_signal and pthread_cond_timedwait, and redirects the
 * interpreter's calls of those two. `handovers_watch` checks that it hears of a drop and a take. */
#pragma once

#include "sampler/threads.h"

/* Call these with the GIL. The first lets go of it for a moment. */
bool handovers_can_be_heard(void);
void handovers_watch(void);
void handovers_ignore(void);
/* For a forked child. */
void handovers_forget_waiters(void);
