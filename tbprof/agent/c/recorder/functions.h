/* One record for each function that has run. A record holds names only, so the program's code and objects are freed
   as ever, and source that is compiled again comes back to the same record. */
#pragma once

#include "common/table.h"

/* The first three are the recording's flags. A coordinator waits for other threads or tasks, and not for the world. */
enum {
    IS_PROFILER = 1,
    IS_GENERATOR = 2,
    IS_COROUTINE = 4,
    IS_BUILTIN = 8,
    IS_COORDINATOR = 16,
    IS_METHOD = 32,
    IS_LOOPS_POLL = 64, /* an event loop waits there, for whatever its tasks await */
    IS_CLOCK = 128,
};

typedef struct Function {
    uint8_t flags;
    int32_t number; /* in the recording; -1 until it has been written */
    struct Row *recent_row, *running_row; /* left for yappi/feed.c, to save it a look-up for each call */
    uint8_t short_gaps;                   /* left for tracer/loops.h */
    PyObject *name, *path;
    int line;
    struct Function *older;
    int passing_line; /* see wrappers.h */
    int running_line; /* only in a copy from `function_at_line` */
} Function;

/* Past these limits, new functions share a record. Code without a file has the lower one, so that a program which
   generates it without end leaves room for its other functions. */
#define MOST_FUNCTIONS 50000
#define MOST_WITHOUT_A_FILE 10000

extern bool functions_are_full;
extern Py_ssize_t function_slot;
extern Table builtin_functions;

bool functions_start(PyObject *package_folder);
void functions_forget_numbers(void);
/* None of these fails: without memory, they give a record that says so. */
Function *function_of_new_code(PyCodeObject *code);
/* For code that is not running just now. `owner` is the class of its first argument, or NULL. */
Function *function_of_code_in(PyCodeObject *code, PyTypeObject *owner);
/* A record for one line of the function. Stacks of these tell lines apart, and a reader of the recording joins them. */
Function *function_at_line(Function *function, int line);
Function *function_of_new_builtin(PyObject *callable, const PyMethodDef *definition, uintptr_t detail);
/* Takes over the reference to `name`, which may be NULL. */
Function *function_of_compiled(PyObject *name);
PyObject *name_code(PyObject *module, PyObject *args);

/* NULL until `function_of_new_code` has seen this very object. */
static inline Function *known_function(PyCodeObject *code)
{
    void *function = NULL;
    PyUnstable_Code_GetExtra((PyObject *)code, function_slot, &function);
    return function;
}

static inline Function *function_of_code(PyCodeObject *code)
{
    Function *function = known_function(code);
    return function ? function : function_of_new_code(code);
}

bool is_in_package(PyCodeObject *code);

static inline bool is_profilers(PyCodeObject *code)
{
    Function *function = known_function(code);
    return function ? function->flags & IS_PROFILER : is_in_package(code);
}

/* A builtin is known by its definition and this detail. The definition alone would not do: every type's __new__ shares
   one, and a freed definition's address is used again. */
static inline uintptr_t builtin_detail(PyObject *callable, const PyMethodDef *definition)
{
    bool like_new = (definition->ml_flags & ~(METH_VARARGS | METH_FASTCALL)) == METH_KEYWORDS;
    if (unlikely(like_new) && !Py_IS_TYPE(callable, &PyMethodDescr_Type)) {
        PyObject *owner = ((PyCFunctionObject *)callable)->m_self;
        if (owner && PyType_Check(owner))
            return (uintptr_t)owner;
    }
    return (uintptr_t)definition->ml_name;
}
