#include "recorder/steps.h"

#define SHORTEST_STALL_NANOSECONDS 20000000
#define MOST_STALLS 100000
#define TASK_BITS 12

Stall *stalls;
size_t stall_count;
static size_t capacity;

/* What tracing has added to each task's steps, by the address of its context. Only differences are used, so a place
   needs no clearing. Two tasks that share one at the same time have each other's cost taken off too. */
static int64_t task_costs[1 << TASK_BITS];

/* The length of a tick is measured again now and then, which would make a jump of a large count. */
static int64_t since_first_use(int64_t now)
{
    static int64_t first;
    return now - (first ? first : (first = now));
}

static int64_t *cost_of_this_task(void)
{
    return &task_costs[place_of_address(PyThreadState_Get()->context, TASK_BITS)];
}

static int64_t lag_of(const Stack *stack)
{
    return since_first_use(stack->last_event) - stack->clock;
}

static int64_t cost_of_this_step(const Stack *stack)
{
    return stack->step.running ? lag_of(stack) - stack->step.lag : 0;
}

int64_t task_ticks(const Stack *stack)
{
    /* While the profiler's own code runs, the program's time stands still. */
    int64_t now = stack->top->visible ? clock_ticks() : stack->last_event;
    return since_first_use(now) - *cost_of_this_task() - cost_of_this_step(stack);
}

void step_begin(Stack *stack)
{
    stack->top->begins_step = stack->step.running = true;
    stack->step.clock = stack->clock;
    stack->step.lag = lag_of(stack);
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
    *cost_of_this_task() += cost_of_this_step(stack);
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
