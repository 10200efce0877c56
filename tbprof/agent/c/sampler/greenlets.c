#include "sampler/greenlets.h"

#include "recorder/record.h"
#include "recorder/steps.h"

#define PARKED "tbprof.parked"
#define RESUMED "tbprof.resumed"

static void free_parked(PyObject *capsule)
{
    Track *track = PyCapsule_IsValid(capsule, PARKED) ? PyCapsule_GetPointer(capsule, PARKED) : NULL;
    if (track) {
        track_end(track);
        free(track);
    }
}

void parked_catch_up(Track *track)
{
    record_time(&track->lane, (Label){track->tag, track->lane.run.account}, track->parked_at,
                track->parked_at ? CAUSE_WAIT : CAUSE_PROFILER, clock_ticks());
}

/* The track passes from its capsule back to a thread. NULL if there is no memory for a new one. */
static Track *resume(PyObject *capsule)
{
    Track *track = PyCapsule_IsValid(capsule, PARKED) ? PyCapsule_GetPointer(capsule, PARKED) : NULL;
    if (track && track->root) {
        PyCapsule_SetName(capsule, RESUMED);
        parked_catch_up(track);
        track->lane.parked = false;
    } else if ((track = calloc(1, sizeof(Track)))) {
        track->lane.timed_until = clock_ticks();
    }
    return track;
}

static PyObject *park(Track *track, PyObject *frame, bool covered)
{
    if (track->lane.step.until_parked)
        step_end(&track->lane);
    PyObject *capsule = PyFrame_Check(frame) ? PyCapsule_New(track, PARKED, free_parked) : Py_NewRef(Py_None);
    if (!capsule || capsule == Py_None) {
        track_end(track);
        free(track);
        return capsule;
    }
    walk.count = 0;
    walk_up_from(frame_of_object((PyFrameObject *)frame));
    size_t labelled = count_labelled(track, (Label){track->tag, track->lane.run.account});
    Node *node = track->tag == recorder.profiler_tag ? NULL : node_of_walk(track, track->tag, labelled);
    Function *callee = node ? callee_of(&walk.frames[0]) : NULL;
    Node *in_switch = callee ? tree_find(node, callee, track->tag) : NULL;
    track->parked_at = in_switch ? in_switch : node;
    track->thread = NULL;
    track->lane.parked = true;
    track->lane.covered = covered;
    return capsule;
}

PyObject *switch_track(Thread *thread, PyObject *capsule, PyObject *frame, bool to_child)
{
    Track *left = thread->track, *next = resume(capsule);
    if (!next)
        return PyErr_NoMemory();
    next->thread = thread;
    if (!next->root && !track_begin(next, thread->ident)) {
        free(next);
        return PyErr_NoMemory();
    }
    track_advance(left, next->lane.timed_until);
    thread->track = next;
    /* A child is its parent's callee. One that goes back to a coroutine waits as long as that awaits. */
    return park(left, frame, to_child || next->lane.step.running);
}
