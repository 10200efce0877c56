/* Starts, stops and resets the recorder, and offers it to Python. */
#pragma once

#include "recorder/lanes.h"

typedef struct {
    PyObject *label_variable;
    int profiler_tag, startup_tag;
    PyObject *package_folder; /* code in here is the profiler's own */
    Py_ssize_t max_stacks;
    int clock_source;
} RecorderSettings;

/* Forgets any earlier recording, with its lanes and accounts. False, with an exception set, if it cannot start. */
bool recorder_start(const Source *source, const RecorderSettings *settings);

int recorder_add_to(PyObject *module);
