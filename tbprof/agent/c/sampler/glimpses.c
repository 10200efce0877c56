#include "sampler/glimpses.h"

#include <stdatomic.h>

#include "common/peek.h"
#include "sampler/absences.h"

#define GLIMPSED_FRAMES 8
#define MOST_PEEKS 4
#define MOST_GLIMPSES 16
/* Callers mostly lie just below their callee, so one read gets several. No page is smaller than this. */
#define WINDOW 2048

typedef struct {
    Frame frames[GLIMPSED_FRAMES]; /* the innermost first. Nothing in them can be trusted */
    size_t count;
    const void *context;
    bool inside_a_hook;
    int64_t ticks;
} Glimpse;

static Glimpse glimpses[MOST_GLIMPSES];
static _Atomic size_t count;

static void copy_frames(Glimpse *glimpse, const PyThreadState *state)
{
    static _Alignas(16) char window[WINDOW + LARGEST_FRAME_HEADER];
    uintptr_t low = 0, high = 0;
    const void *next = top_frame_of(state);
    for (int peeks = 0, steps = 0; next && glimpse->count < GLIMPSED_FRAMES && steps < 2 * GLIMPSED_FRAMES; steps++) {
        uintptr_t address = (uintptr_t)next;
        if (address % sizeof(void *))
            return;
        if (address < low || address > high) {
            low = address & ~(uintptr_t)(WINDOW - 1);
            high = address;
            if (peeks++ == MOST_PEEKS || !peek(window, (void *)low, high - low + frame_header_size))
                return;
        }
        Frame *frame = &glimpse->frames[glimpse->count];
        frame->address = next;
        parse_frame(window + (address - low), frame, &next);
        glimpse->count += frame->code != NULL;
    }
}

static bool is_same_place(const Glimpse *first, const Glimpse *second)
{
    return first->count == second->count && (!first->count || !memcmp(first->frames, second->frames, sizeof(Frame)));
}

void glimpse_holder(int64_t ticks)
{
    PyThreadState *state = sampler.holder->state;
    Glimpse glimpse = {.context = context_of(state), .inside_a_hook = is_inside_a_hook(state), .ticks = ticks};
    copy_frames(&glimpse, state);
    if (count == MOST_GLIMPSES || (count && is_same_place(&glimpses[count - 1], &glimpse))) {
        glimpses[count - 1].ticks += ticks;
    } else {
        glimpses[count] = glimpse;
        count++;
    }
}

bool glimpses_are_waiting(void)
{
    return atomic_load_explicit(&count, memory_order_relaxed);
}

void glimpses_forget(void)
{
    count = 0;
}

static bool is_live_object(const void *address, PyTypeObject *type)
{
    PyObject head;
    return peek_object(&head, address, sizeof head) && head.ob_type == type && looks_alive(&head);
}

/* The frame has returned, so its code may have been freed, and the copy may be a torn one. */
static bool can_be_read(const Frame *frame)
{
    PyCodeObject copy;
    if (!peek_object(&copy, frame->code, sizeof copy) || ((PyObject *)&copy)->ob_type != &PyCode_Type || !looks_alive((PyObject *)&copy))
        return false;
    bool is_whole = known_place(frame->code, offset_of(frame->code, frame->position)) || is_live_object(copy.co_name, &PyUnicode_Type);
    return is_whole && offset_of(frame->code, frame->position) >= 0;
}

/* Finds the innermost glimpsed frame that is still on the stack in `walk`. */
static bool find_survivor(const Glimpse *glimpse, size_t *glimpsed, size_t *live)
{
    for (*glimpsed = 0; *glimpsed < glimpse->count; ++*glimpsed)
        for (*live = 0; *live < walk.count; ++*live)
            if (walk.frames[*live].address == glimpse->frames[*glimpsed].address &&
                walk.frames[*live].code == glimpse->frames[*glimpsed].code)
                return true;
    return false;
}

/* Leaves in `walk` the stack as it was at the glimpse, as far as that is known. */
static void rebuild(const Glimpse *glimpse, const PyThreadState *state, const Sighting *sample)
{
    size_t glimpsed, live;
    walk.count = 0;
    walk_up_from(top_frame_of(state));
    if (glimpse->context != context_of(state) || !find_survivor(glimpse, &glimpsed, &live))
        return;
    /* If it lacks the frame that put the sample's label on, it is older than that label. */
    if (live > count_labelled(sample->track, sample->label))
        return;
    Frame survivor = walk.frames[live];
    if (offset_of(survivor.code, glimpse->frames[glimpsed].position) >= 0)
        survivor.position = glimpse->frames[glimpsed].position;
    size_t innermost = glimpsed;
    while (innermost && can_be_read(&glimpse->frames[innermost - 1]))
        innermost--;
    const void *caller = live + 1 < walk.count ? walk.frames[live + 1].address : NULL;
    walk.count = 0;
    for (const Frame *frame = glimpse->frames + innermost; frame < glimpse->frames + glimpsed; frame++)
        if (has_begun(frame))
            walk_add((Frame){NULL, frame->code, frame->position});
    walk_add(survivor);
    walk_up_from(caller);
}

void glimpses_serve(Thread *thread)
{
    if (!count)
        return;
    int64_t now = clock_ticks(), total = 1;
    for (size_t index = 0; index < count; index++)
        total += glimpses[index].ticks;
    Times lost = note_time_off_cpu(thread, now);
    for (const Glimpse *glimpse = glimpses; glimpse < glimpses + count; glimpse++) {
        Sighting *sample = sighting_add(SAMPLE, thread, now, now);
        if (!sample)
            break;
        int64_t waited = (int64_t)((double)lost.waited * (double)glimpse->ticks / (double)total);
        sample->times = (Times){.wall = glimpse->ticks > waited ? glimpse->ticks : waited, .waited = waited};
        sample->times.core = lost.core ? waited : 0;
        if (!glimpse->inside_a_hook) {
            rebuild(glimpse, thread->state, sample);
            sighting_take_stack(sample, false);
        }
    }
    count = 0;
}
