#include "tracer/gaps.h"

#include "recorder/gil.h"
#include "tracer/sites.h"

#define ROUND_OF_TURNS_NANOSECONDS 50000000 /* ten threads at Python's switch interval */
#define SHORTEST_RIVAL_TURN_NANOSECONDS 1000000 /* the system's own chores take a core for less */
#define COST_SAMPLE_NANOSECONDS 100000
#define SCHEDULER_TICK_NANOSECONDS 4000000

static int64_t mean_interval, interval, cost_interval;
static int64_t cores_busy_until;

static void read_cpu_afresh(Stack *stack)
{
    int64_t before = clock_ticks();
    stack->cpu_at_cpu_read = cpu_clock_read(stack->cpu_clock);
    stack->wall_at_cpu_read = before;
    int64_t after = clock_ticks();
    stack->lane.timed_until = after - before > longest_busy_gap ? before : after;
}

void restart_clocks(Stack *stack)
{
    stack->cpu_clock = cpu_clock_of_this_thread();
    stack->switches_at_last_wait = switches_of_this_thread();
    read_cpu_afresh(stack);
    stack->last_wait = stack->lane.timed_until;
    stack->clock_at_last_wait = stack->lane.clock;
}

void resume_clock(Stack *stack)
{
    if (!tracer.corrects)
        return;
    int64_t now = clock_ticks();
    /* Had the thread been descheduled meanwhile, the next long gap would be taken for that wait. */
    if (unlikely(now - stack->lane.timed_until > longest_busy_gap) && !stack->lane.parked)
        read_cpu_afresh(stack);
    else
        stack->lane.timed_until = now;
}

/* Asking for its cpu time makes the kernel see that a thread's turn is over. If every long gap asked, all waits for a
   busy core would fall on those, and none on short ones. Asking for the count of switches ends no turn. But it misses
   what a hypervisor takes, so it is used only while the cores are busy, and only where waits are reported. A gap that
   spans a tick has given the kernel its chance already, so it may ask. */
static bool kept_its_core(Stack *stack, int64_t now)
{
    if (now > cores_busy_until || tracer.feeds_cpu_only || stack->lane.parked || !is_current(stack))
        return false;
    if (now - stack->lane.timed_until > to_ticks(SCHEDULER_TICK_NANOSECONDS))
        return false;
    Switches switches = switches_of_this_thread();
    long before = stack->switches_seen;
    stack->switches_seen = switches.voluntary + switches.forced;
    return before && before == stack->switches_seen;
}

/* How much of the gap up to `*now` was spent off the cpu. */
static int64_t read_waited(Stack *stack, int64_t *now)
{
    if (kept_its_core(stack, *now))
        return 0;
    int64_t cpu = stack->lane.parked ? -1 : cpu_clock_read(stack->cpu_clock), after = clock_ticks();
    /* The reading ended the thread's turn. That wait was due in any case. */
    if (after - *now > longest_busy_gap)
        *now = after;
    int64_t gap = *now - stack->lane.timed_until;
    if (cpu < 0)
        return gap;
    /* No other gap since the last reading had a wait, so all the missing cpu time is in this one. */
    int64_t waited = *now - stack->wall_at_cpu_read - to_ticks(cpu - stack->cpu_at_cpu_read);
    stack->wall_at_cpu_read = *now;
    stack->cpu_at_cpu_read = cpu;
    return clamp(waited, 0, gap);
}

typedef enum { NOBODY_KNOWN, RIVAL, HYPERVISOR } Taker;

/* Who has taken this thread's core since its last wait, if it has asked to wait for nothing. */
static Taker who_took_its_core(Stack *stack)
{
    Switches before = stack->switches_at_last_wait, now = switches_of_this_thread();
    stack->switches_at_last_wait = now;
    /* A system that keeps no count gives zeros. */
    if (now.voluntary != before.voluntary || !(now.voluntary || now.forced))
        return NOBODY_KNOWN;
    return now.forced > before.forced ? RIVAL : HYPERVISOR;
}

/* A thread that is made to give up the GIL or its core waits once for each turn that it needs, and tracing makes it need
   more. What goes beyond a round of turns is one long hold, such as a collection's, which it would have met in any case. */
static double share_of_turns_needed(const Stack *stack, const Span *gap, int64_t waited)
{
    int64_t traced = gap->start - stack->last_wait + gap->busy;
    int64_t untraced = stack->lane.clock - stack->clock_at_last_wait + gap->work;
    if (!tracer.corrects || untraced >= traced || waited <= 0)
        return 1;
    double turns = (double)clamp(waited, 0, to_ticks(ROUND_OF_TURNS_NANOSECONDS)) / (double)waited;
    return 1 - turns * (1 - (double)untraced / (double)traced);
}

static Rank rank_of_wait(const Stack *stack)
{
    if (stack->lane.parked || !stack->top->visible || stack->top->function->flags & IS_LOOPS_POLL)
        return AWAITS_OTHERS;
    return stack->top->function->flags & IS_COORDINATOR ? BLOCKED_ON_OTHERS : BLOCKED;
}

void charge_long_gap(Stack *stack, int64_t now, EmptyCall call)
{
    bool current = is_current(stack), visible = stack->top->visible;
    int64_t waited = read_waited(stack, &now);
    Span gap = {.start = stack->lane.timed_until, .end = now, .began = stack->lane.timed_until, .rank = rank_of_wait(stack)};
    gap.busy = now - gap.start - waited;
    gap.work = visible ? without_cost(stack, gap.busy, call) : 0;
    if (!HAS_MONITORING && stack->top->code && gap.busy > longest_busy_gap)
        stack->top->function->short_gaps = 0;
    Taker taker = current && !stack->lane.parked && waited > longest_busy_gap ? who_took_its_core(stack) : NOBODY_KNOWN;
    if (taker == RIVAL) {
        if (waited > to_ticks(SHORTEST_RIVAL_TURN_NANOSECONDS))
            cores_busy_until = now + to_ticks(ROUND_OF_TURNS_NANOSECONDS);
        waited = (int64_t)((double)waited * share_of_turns_needed(stack, &gap, waited));
    }
    /* Compiled code gives up the GIL of its own accord, however fast it runs. */
    double needed = !visible ? 0 : stack->top->code ? share_of_turns_needed(stack, &gap, waited) : 1;
    GilWait gil = stack->lane.parked ? (GilWait){0, 0} : gil_take_waits(&stack->lane, waited, needed);
    if (visible) {
        gap.gil = (int64_t)((double)gil.program * needed);
        gap.wait = waited - gil.program + gap.gil - (tracer.corrects ? gil.profiler : 0);
        gap.core = taker == NOBODY_KNOWN ? 0 : gap.wait - gap.gil;
        gap.node = stack_node(stack);
        stack->fed += tracer.feeds_cpu_only ? gap.wait : 0;
        if (current)
            sites_note(stack, gap.work + gap.wait, false);
    }
    if (now - gap.start - gap.busy > longest_busy_gap) {
        stack->last_wait = now;
        stack->clock_at_last_wait = stack->lane.clock + gap.work + gap.wait;
    }
    record_span(&stack->lane, &gap);
    if (visible && tracer.until_cost_sample < 0)
        take_cost_sample(stack);
    resume_clock(stack);
}

void catch_up(Stack *stack)
{
    if (stack->lane.parked)
        charge_long_gap(stack, clock_ticks(), NO_CALL);
    else
        charge(stack, NO_CALL);
}

/* At random, so that no loop can keep step with the samples. */
static int64_t draw_interval(int64_t mean)
{
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return mean / 2 + (int64_t)(state >> 33) % mean;
}

void start_sampling(int64_t nanoseconds)
{
    mean_interval = to_ticks(nanoseconds);
    tracer.until_sample = interval = draw_interval(mean_interval);
    tracer.until_cost_sample = cost_interval = to_ticks(COST_SAMPLE_NANOSECONDS);
}

/* Long gaps are charged exactly. Each sample stands for all the short ones since the last. */
void take_sample(Stack *stack)
{
    Times times = {.wall = interval - tracer.until_sample};
    Node *node = stack_node(stack);
    tracer.until_sample = interval = draw_interval(mean_interval);
    if (tracer.feeds_yappi)
        add_times(&node->times, &times);
    record_brief_sample(&stack->lane, node, times.wall);
    if (is_current(stack))
        sites_note(stack, times.wall, false);
    resume_clock(stack);
}

/* Notes where tracing's own time goes. The more of that there is, the more a stale pace would matter, so read it too. */
void take_cost_sample(Stack *stack)
{
    stack_node(stack)->times.overhead += cost_interval - tracer.until_cost_sample;
    tracer.until_cost_sample = cost_interval = draw_interval(to_ticks(COST_SAMPLE_NANOSECONDS));
    costs_follow_pace();
    resume_clock(stack);
}
