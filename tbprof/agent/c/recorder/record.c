#include "recorder/record.h"

#include "recorder/gil.h"
#include "recorder/steps.h"

void record_time(Lane *lane, Label label, Node *node, Cause cause, int64_t end)
{
    if (label.account != lane->run.account)
        account_switch(lane, label.account);
    int64_t start = lane->timed_until, length = end - start;
    if (length <= 0)
        return;
    Span span = {.start = start, .end = end, .began = start, .node = cause == CAUSE_PROFILER ? NULL : node};
    span.rank = lane->parked ? AWAITS_OTHERS : cause == CAUSE_WAIT_FOR_OTHERS ? BLOCKED_ON_OTHERS : BLOCKED;
    span.busy = cause == CAUSE_WORK || cause == CAUSE_PROFILER ? length : 0;
    span.work = cause == CAUSE_WORK ? length : 0;
    span.wait = length - span.busy;
    span.gil = cause == CAUSE_GIL ? length : 0;
    span.core = cause == CAUSE_NO_CORE ? length : 0;
    record_span(lane, &span);
}

static void add_to_node(Lane *lane, const Span *span)
{
    Times times = {.wall = span->work + span->wait, .waited = span->wait};
    /* An account adds these itself, once it knows how much of the span was counted elsewhere. */
    if (!lane->run.account) {
        times.gil = span->gil;
        times.core = span->core;
        times.overlap = lane->parked && lane->covered ? span->wait : 0;
    }
    add_times(&span->node->times, &times);
    step_note(lane, span->node, times.wall, lane->parked ? times.wall : span->gil + span->core);
}

void record_span(Lane *lane, const Span *span)
{
    Account *account = lane->run.account;
    if (account)
        account_end_run(lane, span->start);
    if (span->node)
        add_to_node(lane, span);
    lane->clock += span->work + span->wait;
    lane->timed_until = span->end;
    if (account) {
        account_add_span(account, span);
        account_begin_run(lane, span->end);
        account_settle_if_full(account);
    }
}

void record_sample(Lane *lane, Node *node, const Times *times)
{
    if (lane->run.account)
        parts_add(&lane->run.account->parts, node, times);
    step_note(lane, node, times->wall, times->gil + times->core);
}

void record_brief_sample(Lane *lane, Node *node, int64_t ticks)
{
    record_sample(lane, node, &(Times){.wall = ticks});
}

void record_lane_end(Lane *lane)
{
    account_switch(lane, NULL);
    gil_forget_lane(lane);
    lane_remove(lane);
}
