/* Recognises a function that takes any arguments and passes them on, as a decorator's or a stopwatch does. */
#pragma once

#include "compat.h"

/* The last line that passes them on, counted from 1 at the function's first. 0 if it is no wrapper. */
int passing_line(PyCodeObject *code);
