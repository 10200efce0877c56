/* Spells functions' names. This runs inside a hook, so it runs no Python code. Names are new references, or NULL. */
#pragma once

#include "compat.h"

bool ends_with(PyObject *text, const char *ending);
/* "name", and from the second on "name#2". */
PyObject *numbered(PyObject *name, long ordinal);

PyObject *plain_name(PyCodeObject *code);
PyObject *nested_name(PyCodeObject *outer, PyObject *outer_name, PyCodeObject *code);
/* Such as "<string>". */
bool lacks_a_file(PyObject *path);
/* A function that was compiled from a string, as a dataclass's methods are. Its name and place say little. */
bool is_generated(PyCodeObject *code);
/* For the code that has just been called: its name in the class of its first argument. No exception is set. */
PyObject *name_in_class(PyCodeObject *code);
/* The same for any code, given that class, which may be NULL. */
PyObject *name_in(PyTypeObject *type, PyCodeObject *code);

/* As cProfile spells it, but with the class of a class method or a static one. */
PyObject *builtin_name(PyObject *callable);
