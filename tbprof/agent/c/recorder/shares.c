#include "recorder/shares.h"

#include "common/clock.h"

#define NEGLIGIBLE 1e-6

typedef struct {
    int64_t time;
    Span *span;
    bool opens;
} Edge;

typedef struct {
    size_t open, awaiting;
    double busy, blocked; /* sums over the open spans, of the fraction of each that is so */
    int64_t latest_await;
    Span *critical[BLOCKED + 1]; /* by rank, while one is open */
    Span **waiting_for_others; /* by when they began. Those that have ended are dropped once they are on top */
    size_t depth;
    /* What a span would have been given since the start, were it all work, all blocked, or an await. */
    double for_work, for_blocked, for_await;
} Sweep;

static int in_order(const void *first, const void *second)
{
    const Edge *a = first, *b = second;
    int64_t apart = a->time != b->time ? a->time - b->time : a->span->began - b->span->began;
    return (apart > 0) - (apart < 0);
}

/* Goes back from the end: a wait that has just ended is what let the unit go on to the next. `edges` are in order. */
static void mark_critical_path(const Edge *edges, size_t count)
{
    int64_t reached[BLOCKED + 1] = {[AWAITS] = INT64_MAX, [BLOCKED] = INT64_MAX};
    while (count--) {
        Span *span = edges[count].span;
        bool mostly_waits = span->node && 2 * span->busy < span->end - span->start;
        if (!edges[count].opens && span->rank >= AWAITS && mostly_waits && !span->unfinished && span->end <= reached[span->rank]) {
            span->critical = true;
            reached[span->rank] = span->start;
        }
    }
}

static void advance(Sweep *sweep, int64_t from, int64_t to)
{
    double length = (double)(to - from), spare = sweep->busy < 1 ? (1 - sweep->busy) * length : 0;
    sweep->for_work += sweep->busy > 1 ? length / sweep->busy : length;
    while (sweep->depth && sweep->waiting_for_others[sweep->depth - 1]->end <= from)
        sweep->depth--;
    Span *latest = sweep->depth ? sweep->waiting_for_others[sweep->depth - 1] : NULL;
    /* A worker that waits for a lock is what the task that handed it the work is waiting for. */
    bool is_awaited = latest && latest->rank == BLOCKED_ON_OTHERS && latest->began > sweep->latest_await;
    if (sweep->critical[BLOCKED])
        sweep->critical[BLOCKED]->wait_share += spare;
    else if (sweep->blocked > NEGLIGIBLE)
        sweep->for_blocked += spare / sweep->blocked;
    else if (sweep->critical[AWAITS] && !is_awaited)
        sweep->critical[AWAITS]->wait_share += spare;
    else if (sweep->awaiting && !is_awaited)
        sweep->for_await += spare / (double)sweep->awaiting;
    else if (latest)
        latest->wait_share += spare;
}

/* Until a span has closed, its shares hold ticks. */
static void cross(Sweep *sweep, Span *span, bool opens)
{
    double sign = opens ? 1 : -1, length = (double)(span->end - span->start), busy = (double)span->busy / length;
    sweep->open += opens ? 1 : (size_t)-1;
    sweep->busy += sign * busy;
    if (span->critical && (opens || sweep->critical[span->rank] == span))
        sweep->critical[span->rank] = opens ? span : NULL;
    span->work_share -= sign * sweep->for_work;
    if (span->rank == BLOCKED) {
        sweep->blocked += sign * (1 - busy);
        span->wait_share -= sign * (1 - busy) * sweep->for_blocked;
    } else if (span->rank == AWAITS) {
        sweep->awaiting += opens ? 1 : (size_t)-1;
        span->wait_share -= sign * sweep->for_await;
        if (span->began > sweep->latest_await)
            sweep->latest_await = span->began;
    } else if (opens) {
        sweep->waiting_for_others[sweep->depth++] = span;
    }
    if (!opens) {
        double waited = length - (double)span->busy;
        span->work_share /= length;
        span->wait_share = span->wait_share < waited ? span->wait_share / waited : 1;
    }
}

int64_t share_out(Span *spans, size_t count, int64_t start, int64_t end)
{
    Edge *edges = allocate(count * (2 * sizeof(Edge) + sizeof(Span *)) + 1);
    if (!edges)
        return 0;
    for (size_t index = 0; index < count; index++) {
        edges[2 * index] = (Edge){spans[index].start, &spans[index], true};
        edges[2 * index + 1] = (Edge){spans[index].end, &spans[index], false};
    }
    qsort(edges, 2 * count, sizeof(Edge), in_order);
    mark_critical_path(edges, 2 * count);
    Sweep sweep = {.waiting_for_others = (Span **)(edges + 2 * count)};
    int64_t reached = start, vacant = 0;
    for (size_t index = 0; index <= 2 * count; index++) {
        int64_t time = index < 2 * count ? clamp(edges[index].time, start, end) : end;
        if (sweep.open)
            advance(&sweep, reached, time);
        else if (time - reached > longest_busy_gap)
            vacant += time - reached;
        reached = time;
        if (index < 2 * count)
            cross(&sweep, edges[index].span, edges[index].opens);
    }
    PyMem_RawFree(edges);
    return vacant;
}
