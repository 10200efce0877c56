/* The thread that asks for samples. It never takes the GIL, sends no signal, and sleeps while the program does. */
#pragma once

#include "sampler/threads.h"

/* Returns an errno, or 0. `at_safe_point` is called on the thread that has the GIL, where the interpreter can do that. */
int timer_start(int (*at_safe_point)(void *));
void timer_stop(void);
/* One of the program's threads has taken the GIL. Hold the GIL's mutex. */
void timer_wake(void);
/* Call from `at_safe_point`. */
void timer_note_answer(void);
/* Takes back the timer's request to drop the GIL. Returns whether there was one. Hold the GIL's mutex. */
bool timer_withdraw_request(void);

/* For pthread_atfork. */
void timer_before_fork(void);
void timer_after_fork(bool in_child);
