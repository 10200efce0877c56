#include "recorder/lanes.h"

Recorder recorder;

void lane_add(Lane *lane, uint16_t role)
{
    *lane = (Lane){.timed_until = clock_ticks(), .role = role, .thread = PyThreadState_Get(), .next = recorder.lanes};
    if (lane->next)
        lane->next->previous = lane;
    recorder.lanes = lane;
}

void lane_remove(Lane *lane)
{
    if (lane->next)
        lane->next->previous = lane->previous;
    *(lane->previous ? &lane->previous->next : &recorder.lanes) = lane->next;
}

Lane *this_lane(void)
{
    return recorder.running ? recorder.source->this_lane(true) : NULL;
}

int64_t lane_clock_now(const Lane *lane)
{
    /* It does not catch up, as the tracer would then take its cost off each half of the open gap. */
    return lane->clock + (recorder.source->runs_program(lane) ? clock_ticks() - lane->timed_until : 0);
}
