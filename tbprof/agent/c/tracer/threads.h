/* Finds the stack of the running thread or greenlet, and makes and frees stacks as those come and go. */
#pragma once

#include "tracer/stack.h"

/* NULL if the thread is not traced. Making its first stack runs Python. */
Stack *stack_of_thread(bool may_make_one);
/* Give the thread the stack in `capsule`, or a new one for None, and return the capsule of the one it had. */
PyObject *stack_swap(PyObject *capsule, bool to_child);
/* Empty every stack, and take it out of the recorder. It comes back at its thread's next event. */
void stacks_retire(void);

static inline Stack *current_stack(void)
{
    return likely(id_of_this_thread() == tracer.thread) ? tracer.stack : stack_of_thread(true);
}
