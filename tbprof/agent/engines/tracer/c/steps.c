#include "steps.h"

#define SHORTEST_STALL_NANOSECONDS 20000000
#define MOST_STALLS 100000

Stall *stalls;
size_t stall_count;
static size_t capacity;

void step_begin(Stack *stack)
{
    stack->top->begins_step = stack->step.running = true;
    stack->step.clock = stack->clock;
    stack->step.lead = 0;
    stack->step.node = NULL;
}

void step_note(Stack *stack, Node *node, int64_t weight, int64_t excused)
{
    if (!stack->step.running)
        return;
    /* A greenlet that a coroutine switches to is part of the step. */
    excused = stack->parked && stack->covered ? 0 : excused;
    stack->step.clock += excused;
    /* A majority vote, which needs no table: a node with over half of the weight is sure to win. */
    stack->step.lead += node == stack->step.node ? weight - excused : excused - weight;
    if (stack->step.lead < 0) {
        stack->step.node = node;
        stack->step.lead = -stack->step.lead;
    }
}

void step_end(Stack *stack)
{
    stack->step.running = false;
    int64_t length = stack->clock - stack->step.clock;
    if (length < longest_busy_gap || to_nanoseconds(length) < SHORTEST_STALL_NANOSECONDS || !stack->step.node)
        return;
    Stall *room = stall_count < capacity ? stalls : capacity < MOST_STALLS ? enlarge(stalls, &capacity, sizeof(Stall)) : NULL;
    if (room) {
        stalls = room;
        stalls[stall_count++] = (Stall){stack->step.node, PyThread_get_thread_native_id(), stack->last_event, length};
    }
}
