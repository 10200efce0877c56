/* The log of what the sampler has seen and not yet recorded. Nothing here needs a thread state. */
#pragma once

#include "sampler/callees.h"
#include "sampler/threads.h"

typedef struct {
    Function *at_line; /* NULL if the cache of places lacked it. Then the log holds references to these two: */
    PyCodeObject *code;
    PyTypeObject *owner;
    int offset;
} SeenFrame;

typedef enum {
    SAMPLE,    /* says where some brief work went, and moves no clock */
    ABSENCE,   /* a measured stretch without the GIL or without a core. A brief one has no stack */
    THREAD_END,
} SightingKind;

typedef struct {
    SightingKind kind;
    Track *track;
    int64_t start, end;
    Times times; /* of these: wall, waited, gil and core */
    GilShare gil_waits[GIL_HOLDERS];
    Label label; /* with a reference to its account */
    int32_t outer_tag;

    size_t first_frame, frame_count; /* in the log's `frames`, the innermost first */
    size_t labelled;                 /* how many of them bear the label. The rest have `outer_tag` */
    Function *callee;
    bool has_operands; /* the callee is still to be found among them */
    const void *operands[MOST_OPERANDS];
} Sighting;

typedef struct {
    Sighting *sightings;
    size_t count, capacity;
    SeenFrame *frames;
    size_t frame_count, frame_capacity;
} Log;

extern Log sightings;

/* A stack that is being put together, the innermost frame first. There is one for the whole process. */
typedef struct {
    Frame *frames;
    size_t count, capacity;
} Walk;

extern Walk walk;

void walk_add(Frame frame);
/* Adds the frame and its callers. Their thread must not be running. */
void walk_up_from(const void *frame);

/* It has the thread's present label, and no stack. It is good until the next one is added. NULL if there is no memory. */
Sighting *sighting_add(SightingKind kind, Thread *thread, int64_t start, int64_t end);
/* Gives the sighting the stack in `walk`. `in_a_call` says that the innermost frame stands in the call that it made. */
void sighting_take_stack(Sighting *sighting, bool in_a_call);
/* How many of the frames in `walk` bear the label. */
size_t count_labelled(const Track *track, Label label);
const void *operand_called(const void *const *operands, int slot);
