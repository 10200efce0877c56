/* Takes the log of sightings to the recorder. Call these with the GIL. They run no Python.
 *
 * Clocks are exact: a lane's time is brief work unless an absence says otherwise. Samples only say where that work went. */
#pragma once

#include "sampler/sightings.h"

/* Empties the log. */
void replay(void);
/* Frees the code that the log was the last to refer to. That can run Python, so it is apart from `replay`. */
void release_leftovers(void);
/* Also apart from `replay`, whose caller may be walking a list of lanes. */
void free_ended_threads(void);
void replay_forget(void);

/* Gives the track its lane, or a new role. False if there was no memory. */
bool track_begin(Track *track, unsigned long ident);
/* The track's time up to `until` was work, under the label that it had. */
void track_advance(Track *track, int64_t until);
/* The same time was the profiler's. */
void track_skip(Track *track, int64_t until);
void track_take_label(Track *track, Label label);
void track_end(Track *track);
/* The builtin that the frame, which is not running, stands in a call of. NULL for any other callable. */
Function *callee_of(const Frame *frame);
/* The node for the stack in `walk`, of which `labelled` frames bear the tag. NULL if none of it is the program's. */
Node *node_of_walk(const Track *track, int32_t tag, size_t labelled);
