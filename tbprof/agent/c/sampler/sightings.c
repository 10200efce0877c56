#include "sampler/sightings.h"

#include <stddef.h>

Log sightings;
Walk walk;

/* Not `enlarge`: while tracemalloc runs, Python's raw allocator takes the GIL. */
static bool make_room(void *array, size_t *capacity, size_t needed, size_t item_size)
{
    if (likely(needed <= *capacity))
        return true;
    void *items;
    memcpy(&items, array, sizeof items);
    if (!(items = realloc(items, 2 * needed * item_size))) {
        out_of_memory = true;
        return false;
    }
    memcpy(array, &items, sizeof items);
    *capacity = 2 * needed;
    return true;
}

void walk_add(Frame frame)
{
    if (make_room(&walk.frames, &walk.capacity, walk.count + 1, sizeof(Frame)))
        walk.frames[walk.count++] = frame;
}

void walk_up_from(const void *address)
{
    for (Frame frame; next_frame(&address, &frame);)
        walk_add(frame);
}

Sighting *sighting_add(SightingKind kind, Thread *thread, int64_t start, int64_t end)
{
    if (!make_room(&sightings.sightings, &sightings.capacity, sightings.count + 1, sizeof(Sighting)))
        return NULL;
    Sighting *sighting = &sightings.sightings[sightings.count++];
    memset(sighting, 0, offsetof(Sighting, operands));
    sighting->kind = kind;
    sighting->track = thread->track;
    sighting->start = start;
    sighting->end = end;
    sighting->outer_tag = recorder.default_tag;
    sighting->label = label_in(kind == THREAD_END ? NULL : context_of(thread->state));
    Py_XINCREF(sighting->label.account);
    thread->latest_tag = sighting->label.tag;
    return sighting;
}

size_t count_labelled(const Track *track, Label label)
{
    size_t labelled = walk.count;
    for (const Boundary *boundary = track->boundaries; boundary < track->boundaries + BOUNDARIES; boundary++)
        for (size_t index = 0; boundary->label == identity_of(label) && boundary->frame && index < labelled; index++)
            if (walk.frames[index].address == boundary->frame && walk.frames[index].code == boundary->code)
                labelled = index + boundary->includes_frame;
    return labelled;
}

const void *operand_called(const void *const *operands, int slot)
{
    /* Before Python 3.13, a callable that is no method has an empty slot below it. */
    return operands[slot] ? operands[slot] : operands[slot + 1];
}

/* False if that takes more than the cache of places knows. */
static bool find_callee(Sighting *sighting, const Place *place)
{
    if (place && (place->slot == CALLS_NOTHING || place->slot == ENTERS_BLOCK)) {
        sighting->callee = place->slot == ENTERS_BLOCK ? callee_of_block() : NULL;
        return true;
    }
    size_t count = copy_operands(&walk.frames[0], sighting->operands, MOST_OPERANDS);
    memset(sighting->operands + count, 0, (MOST_OPERANDS - count) * sizeof *sighting->operands);
    bool knows_slot = place && place->slot != NOT_ANALYSED;
    const void *called = knows_slot ? operand_called(sighting->operands, place->slot) : NULL;
    sighting->has_operands = !knows_slot || called != place->callable;
    for (size_t slot = 0; sighting->has_operands && slot < count; slot++)
        if (!knows_slot || sighting->operands[slot] == called)
            sighting->operands[slot] = lasting_form(sighting->operands[slot]);
    sighting->callee = sighting->has_operands ? NULL : place->callee;
    return !sighting->has_operands;
}

void sighting_take_stack(Sighting *sighting, bool in_a_call)
{
    if (sighting->label.tag == recorder.profiler_tag ||
        !make_room(&sightings.frames, &sightings.frame_capacity, sightings.frame_count + walk.count, sizeof(SeenFrame)))
        return;
    sighting->first_frame = sightings.frame_count;
    sighting->frame_count = walk.count;
    sighting->labelled = count_labelled(sighting->track, sighting->label);
    for (const Frame *frame = walk.frames; frame < walk.frames + walk.count; frame++) {
        SeenFrame *seen = &sightings.frames[sightings.frame_count++];
        int offset = offset_of(frame->code, frame->position);
        const Place *place = known_place(frame->code, offset);
        bool is_known = (frame == walk.frames && in_a_call ? find_callee(sighting, place) : true) && place;
        if (likely(is_known)) {
            seen->at_line = place->at_line;
        } else {
            *seen = (SeenFrame){NULL, frame->code, owner_to_name(frame), offset};
            Py_INCREF(seen->code);
            Py_XINCREF(seen->owner);
        }
    }
}
