#include "sampler/source.h"

#include <pthread.h>

#include "common/peek.h"
#include "recorder/control.h"
#include "recorder/gil.h"
#include "sampler/absences.h"
#include "sampler/glimpses.h"
#include "sampler/greenlets.h"
#include "sampler/handovers.h"
#include "sampler/tasks.h"
#include "sampler/timer.h"

/* Each takes a system call to check. The others are recorded at a later checkpoint, or when they end. */
#define IDLE_TASKS_AT_A_CHECKPOINT 256

static Thread *calling_thread(void)
{
    return sampler.active && sampler.holder && sampler.holder->state == PyThreadState_Get() ? sampler.holder : NULL;
}

static void take_waiting_samples(Thread *thread)
{
    if (unlikely(glimpses_are_waiting())) {
        pthread_mutex_lock(sampler.gil.mutex);
        glimpses_serve(thread);
        sampler.holder_label = LABEL_KEY(thread->latest_tag, thread->role);
        pthread_mutex_unlock(sampler.gil.mutex);
    }
}

static int at_safe_point(void *Py_UNUSED(nothing))
{
    timer_note_answer();
    Thread *thread = calling_thread();
    if (thread)
        take_waiting_samples(thread);
    return 0;
}

static Lane *lane_of_thread(bool Py_UNUSED(may_make_one))
{
    Thread *thread = calling_thread();
    if (!thread)
        return NULL;
    take_waiting_samples(thread);
    replay();
    return thread->track->root || track_begin(thread->track, thread->ident) ? &thread->track->lane : NULL;
}

static void take_present_label(Thread *thread)
{
    Label label = label_in(context_of(thread->state));
    track_take_label(thread->track, label);
    thread->latest_tag = label.tag;
    sampler.holder_label = LABEL_KEY(label.tag, thread->role);
}

static void log_absence_so_far(Thread *thread)
{
    if (thread->away_since) {
        pthread_mutex_lock(sampler.gil.mutex);
        note_absence(thread, clock_ticks());
        pthread_mutex_unlock(sampler.gil.mutex);
    }
}

static void catch_up(Lane *lane)
{
    Track *track = (Track *)lane;
    Thread *thread = track->thread;
    if (!thread) {
        parked_catch_up(track);
        return;
    }
    bool is_mine = thread == calling_thread();
    if (is_mine)
        take_waiting_samples(thread);
    else
        log_absence_so_far(thread);
    replay();
    if (is_mine) {
        track_advance(track, clock_ticks());
        take_present_label(thread);
    }
    if (lane->run.account)
        account_settle_if_full(lane->run.account);
}

static void skip_to_now(Lane *lane)
{
    track_skip((Track *)lane, clock_ticks());
}

static int32_t tag_now(const Lane *lane)
{
    return ((const Track *)lane)->tag;
}

static bool runs_program(const Lane *lane)
{
    return tag_now(lane) != recorder.profiler_tag;
}

static Node *node_now(Lane *lane)
{
    Track *track = (Track *)lane;
    walk.count = 0;
    walk_up_from(top_frame_of(track->thread->state));
    Node *node = node_of_walk(track, track->tag, count_labelled(track, (Label){track->tag, lane->run.account}));
    return node ? node : &sink;
}

static void relabel(Lane *lane, const Account *account, int32_t old, int32_t new, bool Py_UNUSED(wholly))
{
    Track *track = (Track *)lane;
    /* An account that has ended has just caught its lanes up, and let go of them. */
    if (!account || !account->ended_at)
        catch_up(lane);
    if (track->tag != old)
        return;
    track->tag = new;
    if (track->thread)
        track->thread->latest_tag = new;
    else if (track->parked_at)
        track->parked_at = tree_retag(track->parked_at, new);
}

/* The label belongs to what the program calls next, and not to the frames that led here. */
static Frame innermost_program_frame(const PyThreadState *state)
{
    const void *next = top_frame_of(state);
    for (Frame frame; next_frame(&next, &frame);)
        if (!is_profilers(frame.code))
            return frame;
    return (Frame){0};
}

/* A sample gets the label that its thread has when it is logged, so those that wait must be logged first. */
static void label_changes(void)
{
    lane_of_thread(true);
}

/* A sample that has come since is left waiting, as the new label has no boundary yet. */
static void label_changed(bool entered)
{
    Thread *thread = calling_thread();
    Track *track = thread ? thread->track : NULL;
    if (!track || !track->root)
        return;
    replay();
    uint64_t before = identity_of((Label){track->tag, track->lane.run.account});
    track_advance(track, clock_ticks());
    take_present_label(track->thread);
    Label label = {track->tag, track->lane.run.account};
    if (entered && label.tag != recorder.profiler_tag && identity_of(label) != before)
        track_add_boundary(track, label, innermost_program_frame(track->thread->state));
}

static void loop_calls(Lane *lane, PyObject *callback)
{
    Track *track = (Track *)lane;
    if (track->tag != recorder.default_tag)
        track_add_boundary(track, (Label){track->tag, lane->run.account}, innermost_program_frame(track->thread->state));
    task_resumes(track, callback);
}

static void loop_called(Lane *lane, PyObject *callback)
{
    Track *track = (Track *)lane;
    task_suspends(track, callback);
    /* The loop is about to leave the callback's context, which nothing else would tell of. */
    track_take_label(track, (Label){track->thread->latest_tag = recorder.default_tag, NULL});
}

static void drop_thread(Thread *thread)
{
    thread_unlist(thread);
    track_end(thread->track);
    free(thread->track);
    free(thread);
}

static void set_active(bool active)
{
    pthread_mutex_lock(sampler.gil.mutex);
    sampler.active = active;
    sampler.generation++;
    glimpses_forget();
    pthread_mutex_unlock(sampler.gil.mutex);
}

static void stop(void)
{
    timer_stop();
    set_active(false);
    handovers_ignore();
    replay();
}

static void forget(void)
{
    stop();
    sampler.holder = NULL;
    threads_for_each(drop_thread);
    free_ended_threads();
    while (recorder.lanes)
        track_end((Track *)recorder.lanes);
    replay_forget();
}

/* Returns an errno, or 0. */
static int begin_sampling(void)
{
    int64_t now = clock_ticks();
    for (PyThreadState *state = PyInterpreterState_ThreadHead(sampler.interpreter); state; state = PyThreadState_Next(state)) {
        const void *top = top_frame_of(state);
        bool is_mine = state == PyThreadState_Get();
        Thread *thread = is_mine || next_frame(&top, &(Frame){0}) ? thread_of(state) : NULL;
        if (is_mine)
            sampler.holder = thread;
        else if (thread)
            thread->away_since = now;
        if (thread)
            track_begin(thread->track, thread->ident);
    }
    set_active(true);
    handovers_watch();
    if (sampler.holder)
        take_present_label(sampler.holder);
    return timer_start(at_safe_point);
}

/* The calling thread keeps its track, with the boundaries of its labels, and a parked greenlet its own. */
static void keep_in_child(Thread *thread)
{
    if (thread != sampler.holder) {
        drop_thread(thread);
        return;
    }
    thread->cpu_clock = cpu_clock_of_this_thread();
    thread_take_time_off_cpu(thread, thread->busy_since = clock_ticks());
}

static void reset(void)
{
    stop();
    threads_for_each(keep_in_child);
    for (Lane *lane = recorder.lanes; lane; lane = lane->next)
        lane->timed_until = clock_ticks();
    replay_forget();
    peek_start();
    begin_sampling();
}

static const Source source = {
    lane_of_thread, catch_up, skip_to_now, runs_program, tag_now, node_now, relabel,
    .stop = stop, .reset = reset, .forget = forget, .label_changes = label_changes, .label_changed = label_changed,
    .loop_calls = loop_calls, .loop_called = loop_called,
};

static void in_parent(void)
{
    timer_after_fork(false);
}

static void lose_thread(Thread *thread)
{
    thread->away_since = 0;
}

/* The other threads are gone, and the interpreter is about to free their states. */
static void in_child(void)
{
    timer_after_fork(true);
    handovers_forget_waiters();
    sampler.active = false;
    threads_for_each(lose_thread);
}

static bool reads_labels(PyObject *variable)
{
    PyObject *token = PyContextVar_Set(variable, Py_Ellipsis);
    bool found = token && value_in_context(context_of(PyThreadState_Get()), variable) == Py_Ellipsis;
    bool restored = token && PyContextVar_Reset(variable, token) == 0;
    Py_XDECREF(token);
    return found && restored;
}

static PyObject *can_sample(PyObject *Py_UNUSED(module), PyObject *variable)
{
    sampler.gil = parts_of_the_gil();
    bool can = reads_labels(variable) && handovers_can_be_heard();
    return PyErr_Occurred() ? NULL : PyBool_FromLong(can);
}

static PyObject *start_sampler(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords)
{
    static char *names[] = {"label_variable", "profiler_tag", "startup_tag", "package_folder", "max_stacks",
                            "clock_source",   "roles",        "opcodes",     "interval",       NULL};
    static bool knows_of_forks;
    RecorderSettings settings;
    PyObject *roles, *opcodes;
    long long interval;
    sampler.gil = parts_of_the_gil();
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!iiUniO!OL", names, &PyContextVar_Type, &settings.label_variable,
                                     &settings.profiler_tag, &settings.startup_tag, &settings.package_folder,
                                     &settings.max_stacks, &settings.clock_source, &PyDict_Type, &roles, &opcodes, &interval) ||
        !recorder_start(&source, &settings) || !callees_start(opcodes) || !tasks_start())
        return NULL;
    if (!knows_of_forks)
        knows_of_forks = pthread_atfork(timer_before_fork, in_parent, in_child) == 0;
    Py_XSETREF(sampler.roles, Py_NewRef(roles));
    sampler.interval = to_ticks(interval);
    sampler.interpreter = PyInterpreterState_Get();
    bool sees_operators = peek_start();
    if ((errno = begin_sampling())) {
        PyErr_SetFromErrno(PyExc_OSError);
        stop();
        return NULL;
    }
    return PyBool_FromLong(sees_operators);
}

static PyObject *take_role(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    Track *track = (Track *)lane_of_thread(true);
    if (track)
        track_begin(track, track->thread->ident);
    Py_RETURN_NONE;
}

static PyObject *record_sightings(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    lane_of_thread(true);
    free_ended_threads();
    release_leftovers();
    Py_RETURN_NONE;
}

static PyObject *record_tasks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    tasks_catch_up(recorder.running ? IDLE_TASKS_AT_A_CHECKPOINT : SIZE_MAX);
    Py_RETURN_NONE;
}

static PyObject *switch_greenlet(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *capsule, *frame;
    int to_child;
    if (!PyArg_ParseTuple(args, "OOp", &capsule, &frame, &to_child))
        return NULL;
    if (!lane_of_thread(true))
        Py_RETURN_NONE;
    PyObject *parked = switch_track(sampler.holder, capsule, frame, to_child);
    take_present_label(sampler.holder);
    return parked;
}

static PyObject *label_own_frame(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    Track *track = (Track *)this_lane();
    if (track && track->boundary_count)
        track->boundaries[(track->boundary_count - 1) % BOUNDARIES].includes_frame = true;
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"can_sample", can_sample, METH_O, "can_sample(label_variable): whether this interpreter is as the sampler assumes."},
    {"start_sampler", (PyCFunction)(void (*)(void))start_sampler, METH_VARARGS | METH_KEYWORDS,
     "Begin a recording of samples. Returns whether frames can be read while they run."},
    {"label_own_frame", label_own_frame, METH_NOARGS, "The frame that has just put a label on bears it too."},
    {"take_role", take_role, METH_NOARGS, "Read this thread's role from the sampler's `roles` again."},
    {"record_sightings", record_sightings, METH_NOARGS, "Record what the sampler has seen so far."},
    {"record_tasks", record_tasks, METH_NOARGS, "Record how long suspended tasks have waited so far."},
    {"switch_track", switch_greenlet, METH_VARARGS, "switch_track(track, frame, to_child): see sampler/greenlets.h."},
    {NULL, NULL, 0, NULL},
};

int sampler_add_to(PyObject *module)
{
    return PyModule_AddFunctions(module, methods);
}
