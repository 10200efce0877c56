/* The lines that calls were made from. Reading them is slow, so a node keeps that of its longest sample. */
#pragma once

#include "tracer/stack.h"

/* The stack's nodes must be known, and its frames must be the thread's. `awaited` notes the top call's own line too. */
void sites_note(Stack *stack, int64_t weight, bool awaited);
