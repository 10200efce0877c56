#include "sampler/replay.h"

#include "recorder/gil.h"
#include "recorder/record.h"

#define TAG_PLACES 256
/* A sample takes this fraction of its tag's surplus. All of it would favour the work that follows a wait. */
#define SURPLUS_DIVISOR 16

/* By tag: the brief work that has been timed, less that which samples have placed. It keeps each route's total true. */
static int64_t surpluses[TAG_PLACES];
static PyObject *leftovers;
static Thread *ended;

static int64_t *surplus_of(int32_t tag)
{
    return &surpluses[(uint32_t)tag % TAG_PLACES];
}

bool track_begin(Track *track, unsigned long ident)
{
    PyObject *key = PyLong_FromUnsignedLong(ident), *role = key ? PyDict_GetItem(sampler.roles, key) : NULL;
    Py_XDECREF(key);
    role = role ? role : PyDict_GetItem(sampler.roles, Py_None);
    Node *root = role ? tree_root(role) : NULL;
    if (!root)
        return false;
    if (!track->root) {
        int64_t began = track->lane.timed_until;
        lane_add(&track->lane, root->role);
        track->lane.timed_until = began;
    }
    track->root = root;
    track->lane.role = track->thread->role = root->role;
    return true;
}

void track_skip(Track *track, int64_t until)
{
    if (until <= track->lane.timed_until)
        return;
    /* Samples that fall in the profiler's code are thrown away with their share. */
    *surplus_of(track->tag) += until - track->lane.timed_until;
    track->lane.timed_until = until;
}

void track_advance(Track *track, int64_t until)
{
    if (until > track->lane.timed_until && track->tag != recorder.profiler_tag)
        record_brief_work(&track->lane, until - track->lane.timed_until);
    track_skip(track, until);
}

void track_take_label(Track *track, Label label)
{
    track->tag = label.tag;
    /* The profiler's work in the middle of a unit is a cost of that unit. */
    if (label.account != track->lane.run.account && label.tag != recorder.profiler_tag)
        account_switch(&track->lane, label.account);
}

void track_end(Track *track)
{
    if (track->root)
        record_lane_end(&track->lane);
    track->root = NULL;
}

/* Once the tree is full, time goes to the last caller that fitted. */
static bool descend(Node **node, Function *function, int32_t tag)
{
    Node *child = function->flags & IS_PROFILER ? *node : tree_find(*node, function, tag);
    *node = child ? child : *node;
    return child;
}

/* The frame that put a label on is below it, but its own time from then on belongs to the label. */
static Node *as_leaf(Node *node, int32_t tag)
{
    Node *copy = !node->function ? NULL : node->tag == tag ? node : tree_find(node->parent, node->function, tag);
    return copy || !node->function ? copy : node;
}

Node *node_of_walk(const Track *track, int32_t tag, size_t labelled)
{
    Node *node = track->root;
    for (size_t index = walk.count; index-- > 0;) {
        const Frame *frame = &walk.frames[index];
        int offset = offset_of(frame->code, frame->position);
        const Place *place = known_place(frame->code, offset);
        if (unlikely(!place))
            place = place_of(frame->code, offset, owner_to_name(frame));
        if (!descend(&node, place->at_line, index < labelled ? tag : recorder.default_tag))
            break;
    }
    return as_leaf(node, tag);
}

static void release(PyObject *object)
{
    if (object && Py_REFCNT(object) == 1 && (leftovers || (leftovers = PyList_New(0))))
        PyList_Append(leftovers, object);
    Py_XDECREF(object);
}

void release_leftovers(void)
{
    Py_CLEAR(leftovers);
}

static Function *callee_among(Place *place, PyCodeObject *code, const void *const *operands)
{
    if (place->slot == NOT_ANALYSED)
        callee_find_slot(place, code);
    if (place->slot < 0)
        return place->slot == ENTERS_BLOCK ? callee_of_block() : NULL;
    bool lasts = false;
    const void *callable = operand_called(operands, place->slot);
    Function *callee = callable == place->callable ? place->callee : callee_at(callable, &lasts);
    /* To know that it is no builtin saves a system call each time. */
    if (lasts || !callee) {
        place->callable = callable;
        place->callee = callee;
    }
    return callee;
}

Function *callee_of(const Frame *frame)
{
    const void *operands[MOST_OPERANDS] = {0};
    copy_operands(frame, operands, MOST_OPERANDS);
    return callee_among(place_of(frame->code, offset_of(frame->code, frame->position), NULL), frame->code, operands);
}

static Node *node_of(Sighting *sighting)
{
    SeenFrame *frames = sightings.frames + sighting->first_frame;
    /* From the outside in, as the code around a function may know its name best. */
    for (size_t index = sighting->frame_count; index-- > 0;) {
        SeenFrame *frame = &frames[index];
        if (frame->at_line)
            continue;
        Place *place = place_of(frame->code, frame->offset, frame->owner);
        frame->at_line = place->at_line;
        if (index == 0 && sighting->has_operands)
            sighting->callee = callee_among(place, frame->code, sighting->operands);
        release((PyObject *)frame->code);
        release((PyObject *)frame->owner);
    }
    bool is_ours = sighting->frame_count && frames[0].at_line->flags & IS_PROFILER;
    if (!sighting->frame_count || !sighting->track->root || (is_ours && sighting->kind == SAMPLE && !sighting->callee))
        return NULL;
    Node *node = sighting->track->root;
    int32_t tag = sighting->label.tag;
    bool fits = true;
    for (size_t index = sighting->frame_count; fits && index-- > 0;)
        fits = descend(&node, frames[index].at_line, index < sighting->labelled ? tag : sighting->outer_tag);
    if (fits && sighting->callee)
        descend(&node, sighting->callee, tag);
    return as_leaf(node, tag);
}

static void place_sample(const Sighting *sample, Node *node)
{
    Times times = sample->times;
    int64_t *surplus = surplus_of(sample->label.tag), work = times.wall - times.waited;
    work = work ? clamp(work + (*surplus - work) / SURPLUS_DIVISOR, 0, INT64_MAX) : 0;
    *surplus -= work;
    times.wall = work + times.waited;
    if (node && times.wall) {
        add_times(&node->times, &times);
        record_sample(&sample->track->lane, node, &times);
    }
}

static void record_absence(const Sighting *absence, Node *node)
{
    Lane *lane = &absence->track->lane;
    int64_t start = absence->start > lane->timed_until ? absence->start : lane->timed_until, length = absence->end - start;
    if (length <= 0)
        return;
    const Times *times = &absence->times;
    bool is_ours = absence->label.tag == recorder.profiler_tag;
    Span span = {.start = start, .end = absence->end, .began = start, .node = node};
    span.busy = clamp(times->wall - times->waited, 0, length);
    int flags = node ? node->function->flags : 0;
    span.rank = is_ours || flags & IS_LOOPS_POLL ? AWAITS_OTHERS : flags & IS_COORDINATOR ? BLOCKED_ON_OTHERS : BLOCKED;
    if (!is_ours) {
        span.work = span.busy;
        span.wait = clamp(times->waited, 0, length - span.busy);
        span.gil = clamp(times->gil, 0, span.wait);
        span.core = clamp(times->core, 0, span.wait - span.gil);
    }
    record_span(lane, &span);
    for (const GilShare *share = absence->gil_waits; !is_ours && share < absence->gil_waits + GIL_HOLDERS; share++)
        if (share->ticks)
            gil_add_wait(LABEL_KEY(absence->label.tag, lane->role), share->holder, share->ticks);
}

static void replay_one(Sighting *sighting)
{
    Track *track = sighting->track;
    bool has_lane = track->root || (sighting->kind != THREAD_END && track_begin(track, track->thread->ident));
    Node *node = node_of(sighting);
    if (has_lane) {
        track_advance(track, sighting->start);
        if (sighting->kind != THREAD_END)
            track_take_label(track, sighting->label);
        if (sighting->kind == SAMPLE)
            place_sample(sighting, node);
        else if (sighting->kind == ABSENCE)
            record_absence(sighting, node);
    }
    Py_XDECREF(sighting->label.account);
    if (sighting->kind == THREAD_END) {
        track->thread->next = ended;
        ended = track->thread;
    }
}

void free_ended_threads(void)
{
    for (Thread *thread; (thread = ended);) {
        ended = thread->next;
        track_end(thread->track);
        free(thread->track);
        free(thread);
    }
}

void replay(void)
{
    if (likely(!sightings.count) || recorder.is_behind)
        return;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    /* A collection would run finalizers, and through them other threads. */
    int collecting = PyGC_Disable();
    recorder.is_behind = true;
    for (size_t index = 0; index < sightings.count; index++)
        replay_one(&sightings.sightings[index]);
    sightings.count = sightings.frame_count = 0;
    recorder.is_behind = false;
    if (collecting)
        PyGC_Enable();
    PyErr_Restore(type, error, traceback);
}

void replay_forget(void)
{
    memset(surpluses, 0, sizeof surpluses);
}
