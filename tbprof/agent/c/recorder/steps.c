#include "recorder/steps.h"

#define SHORTEST_STALL_NANOSECONDS 20000000
#define MOST_STALLS 100000
#define TASK_BITS 12

Stall *stalls;
size_t stall_count;
static size_t capacity;

/* By the address of a task's context. Only differences are used, so a place needs no clearing. Two tasks that share one
   at the same time have each other's figures taken off too. */
static struct Task {
    int64_t excused; /* what tracing has added to its steps, and how long it has waited for the loop */
    int64_t step_ended;
} tasks[1 << TASK_BITS];

/* The length of a tick is measured again now and then, which would make a jump of a large count. */
static int64_t since_first_use(int64_t now)
{
    static int64_t first;
    return now - (first ? first : (first = now));
}

static struct Task *this_task(void)
{
    return &tasks[place_of_address(context_of_this_thread(), TASK_BITS)];
}

static int64_t lag_of(const Lane *lane)
{
    return since_first_use(lane->timed_until) - lane->clock;
}

static int64_t cost_of_this_step(const Lane *lane)
{
    return lane->step.running ? lag_of(lane) - lane->step.lag : 0;
}

int64_t task_ticks(const Lane *lane)
{
    /* While the profiler's own code runs, the program's time stands still. */
    int64_t now = recorder.source->runs_program(lane) ? clock_ticks() : lane->timed_until;
    return since_first_use(now) - this_task()->excused - cost_of_this_step(lane);
}

void task_was_late(int64_t ticks)
{
    this_task()->excused += clamp(clock_ticks() - this_task()->step_ended, 0, ticks);
}

void step_begin(Lane *lane)
{
    lane->step.running = true;
    lane->step.clock = lane->clock;
    lane->step.lag = lag_of(lane);
    lane->step.lead = 0;
    lane->step.node = NULL;
}

void step_note(Lane *lane, Node *node, int64_t weight, int64_t excused)
{
    if (!lane->step.running)
        return;
    /* A greenlet that a coroutine switches to is part of the step. */
    excused = lane->parked && lane->covered ? 0 : excused;
    lane->step.clock += excused;
    /* A majority vote, which needs no table: a node with over half of the weight is sure to win. */
    lane->step.lead += node == lane->step.node ? weight - excused : excused - weight;
    if (lane->step.lead < 0) {
        lane->step.node = node;
        lane->step.lead = -lane->step.lead;
    }
}

void step_end(Lane *lane)
{
    this_task()->excused += cost_of_this_step(lane);
    this_task()->step_ended = lane->timed_until;
    lane->step.running = lane->step.until_parked = false;
    int64_t length = lane->clock - lane->step.clock;
    if (length < longest_busy_gap || to_nanoseconds(length) < SHORTEST_STALL_NANOSECONDS || !lane->step.node)
        return;
    Stall *room = stall_count < capacity ? stalls : capacity < MOST_STALLS ? enlarge(stalls, &capacity, sizeof(Stall)) : NULL;
    if (room) {
        stalls = room;
        stalls[stall_count++] = (Stall){lane->step.node, PyThread_get_thread_native_id(), lane->timed_until, length};
    }
}
