#include "recorder/functions.h"

#include "recorder/names.h"
#include "recorder/wrappers.h"

bool functions_are_full;
Py_ssize_t function_slot;
Table builtin_functions;

/* A code object's name, where the code around it knows better than it does itself. */
static Py_ssize_t name_slot;
static PyObject *package_folder, *builtin_path;
/* From name, path, line and shape to a record's address; and from the first three to how many shapes share them. */
static PyObject *records, *namesakes;
static Function *newest, *unknown;
static size_t count, count_without_a_file;

/* By the ends of their paths and the starts of their names. */
static const char *const COORDINATORS[][2] = {
    {"/asyncio/locks.py", ""},
    {"/asyncio/queues.py", ""},
    {"/asyncio/taskgroups.py", ""},
    {"/asyncio/tasks.py", "wait"},
    {"/asyncio/tasks.py", "_wait"},
    {"/anyio/_backends/_asyncio.py", "TaskGroup."},
    {"~", "<method 'acquire' of '_thread."},
    {"~", "<method '__enter__' of '_thread."},
    {"~", "<method 'join' of '_thread."},
    {"~", "<method 'get' of '_queue."},
    {"~", "(waiting: __enter__)"},
};

static bool coordinates(PyObject *name_object, PyObject *path_object)
{
    if (!PyUnicode_IS_COMPACT_ASCII(name_object))
        return false;
    for (size_t index = 0; index < sizeof COORDINATORS / sizeof *COORDINATORS; index++) {
        const char *ending = COORDINATORS[index][0], *start = COORDINATORS[index][1];
        if (strncmp(PyUnicode_DATA(name_object), start, strlen(start)) == 0 && ends_with(path_object, ending))
            return true;
    }
    return false;
}

static bool tells_the_time(PyObject *name_object)
{
    static const char *const STARTS[] = {"<built-in method time.time", "<built-in method time.monotonic",
                                         "<built-in method time.perf_counter", "<built-in method time.process_time",
                                         "<built-in method time.thread_time", "<built-in method datetime.datetime.now"};
    for (size_t index = 0; PyUnicode_IS_COMPACT_ASCII(name_object) && index < Py_ARRAY_LENGTH(STARTS); index++)
        if (strncmp(PyUnicode_DATA(name_object), STARTS[index], strlen(STARTS[index])) == 0)
            return true;
    return false;
}

/* "name" for the first to have this name and place, and "name#2" for the next. */
static PyObject *distinct_name(PyObject *name, PyObject *path, int line)
{
    PyObject *place = Py_BuildValue("OOi", name, path, line), *before = place ? PyDict_GetItem(namesakes, place) : NULL;
    long ordinal = before ? PyLong_AsLong(before) + 1 : 1;
    PyObject *number = PyLong_FromLong(ordinal);
    bool counted = place && number && PyDict_SetItem(namesakes, place, number) == 0;
    Py_XDECREF(place);
    Py_XDECREF(number);
    return counted ? numbered(name, ordinal) : NULL;
}

static Function *new_record(PyObject *key, PyObject *name, PyObject *path, int line, int flags)
{
    Function *function = allocate(sizeof(Function));
    PyObject *shown = distinct_name(name, path, line), *address = PyLong_FromVoidPtr(function);
    bool kept = function && shown && address && PyDict_SetItem(records, key, address) == 0;
    Py_XDECREF(address);
    if (!kept) {
        Py_XDECREF(shown);
        PyMem_RawFree(function);
        return NULL;
    }
    flags |= coordinates(name, path) ? IS_COORDINATOR : 0;
    flags |= ends_with(name, " of 'select.epoll' objects>") || ends_with(name, " of 'select.kqueue' objects>") ? IS_LOOPS_POLL : 0;
    flags |= flags & IS_BUILTIN && tells_the_time(name) ? IS_CLOCK : 0;
    flags |= flags & IS_BUILTIN && PyUnicode_READ_CHAR(name, 1) == 'm' ? IS_METHOD : 0; /* "<method ..." */
    *function = (Function){(uint8_t)flags, -1, .name = shown, .path = Py_NewRef(path), .line = line, .older = newest};
    return newest = function;
}

/* The tracer treats generators, coroutines and builtins in their own ways, so each kind has its own shared record. */
static Function *shared_record(int flags)
{
    static const char *const NAMES[] = {"(other functions)", "(other generators)", "(other coroutines)", "(other builtins)"};
    static Function shared[4];
    int kind = flags & IS_GENERATOR ? 1 : flags & IS_COROUTINE ? 2 : flags & IS_BUILTIN ? 3 : 0;
    Function *function = &shared[kind];
    if (!function->name) {
        PyObject *name = PyUnicode_FromString(NAMES[kind]), *path = PyUnicode_FromString(kind == 3 ? "~" : "<various>");
        if (!name || !path) {
            Py_XDECREF(name);
            Py_XDECREF(path);
            return NULL;
        }
        *function = (Function){(uint8_t)flags, -1, .name = name, .path = path, .older = newest};
        newest = function;
    }
    return function;
}

static Function *new_record_if_room(PyObject *key, PyObject *name, PyObject *path, int line, int flags)
{
    bool has_file = !lacks_a_file(path);
    if (!(flags & IS_PROFILER) && (count >= MOST_FUNCTIONS || (!has_file && count_without_a_file >= MOST_WITHOUT_A_FILE))) {
        functions_are_full = true;
        return shared_record(flags);
    }
    count++;
    count_without_a_file += !has_file;
    return new_record(key, name, path, line, flags);
}

/* `shape` tells apart functions that have all else in common. Takes over the reference to `name`. */
static Function *record(PyObject *name, PyObject *path, int line, Py_ssize_t shape, int flags)
{
    PyObject *key = name && path ? Py_BuildValue("OOin", name, path, line, shape) : NULL;
    PyObject *address = key ? PyDict_GetItem(records, key) : NULL;
    Function *function = address ? PyLong_AsVoidPtr(address) : key ? new_record_if_room(key, name, path, line, flags) : NULL;
    Py_XDECREF(key);
    Py_XDECREF(name);
    if (function)
        return function;
    PyErr_Clear();
    out_of_memory = true;
    return unknown;
}

static PyObject *given_name(PyCodeObject *code)
{
    void *name = NULL;
    PyUnstable_Code_GetExtra((PyObject *)code, name_slot, &name);
    return name;
}

static void give_name(PyCodeObject *code, PyObject *name)
{
    if (!name || given_name(code) || PyUnstable_Code_SetExtra((PyObject *)code, name_slot, name) < 0) {
        PyErr_Clear();
        Py_XDECREF(name);
    }
}

/* Only the code around them can tell apart two lambdas on one line or, on Python 3.10, qualify a name. */
static void name_nested_code(PyCodeObject *outer, PyObject *outer_name)
{
    PyObject *constants = outer->co_consts;
    bool inherits = !HAS_QUALIFIED_NAMES || given_name(outer);
    for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(constants); index++) {
        PyCodeObject *code = (PyCodeObject *)PyTuple_GET_ITEM(constants, index);
        if (!PyCode_Check(code))
            continue;
        long ordinal = 1;
        for (Py_ssize_t earlier = index; earlier-- > 0;) {
            PyCodeObject *other = (PyCodeObject *)PyTuple_GET_ITEM(constants, earlier);
            if (PyCode_Check(other) && other->co_firstlineno != code->co_firstlineno)
                break;
            ordinal += PyCode_Check(other) && PyUnicode_Compare(other->co_name, code->co_name) == 0;
        }
        if (inherits || ordinal > 1) {
            PyObject *name = inherits ? nested_name(outer, outer_name, code) : plain_name(code);
            give_name(code, name ? numbered(name, ordinal) : NULL);
            Py_XDECREF(name);
        }
    }
}

bool is_in_package(PyCodeObject *code)
{
    return PyUnicode_Tailmatch(code->co_filename, package_folder, 0, PY_SSIZE_T_MAX, -1) == 1;
}

static Function *meet(PyCodeObject *code, bool was_just_called, PyTypeObject *owner)
{
    /* A collection would run finalizers, and through them other threads, in the middle of an event. */
    int collecting = PyGC_Disable();
    PyObject *path = PyUnicode_FromObject(code->co_filename), *given = given_name(code);
    bool generated = is_generated(code);
    bool lacks_class = generated || (!HAS_QUALIFIED_NAMES && !given);
    PyObject *name = !lacks_class ? NULL : was_just_called ? name_in_class(code) : name_in(owner, code);
    if (!name)
        name = given ? Py_NewRef(given) : plain_name(code);
    if (name)
        name_nested_code(code, name);
    int flags = code->co_flags & CO_ASYNC ? IS_COROUTINE : code->co_flags & CO_GENERATOR ? IS_GENERATOR : 0;
    if (is_in_package(code))
        flags |= IS_PROFILER;
    /* Constants are left out, or a function that is generated for each request would get a row for each. */
    Py_ssize_t shape = generated ? PyObject_Hash(code->co_names) ^ code->co_nlocals : 0;
    Function *function = record(name, path, code->co_firstlineno, shape ^ flags << 16, flags);
    Py_XDECREF(path);
    if (function->line)
        function->passing_line = passing_line(code);
    if (function != unknown && PyUnstable_Code_SetExtra((PyObject *)code, function_slot, function) < 0)
        PyErr_Clear();
    if (collecting)
        PyGC_Enable();
    return function;
}

Function *function_of_new_code(PyCodeObject *code)
{
    return meet(code, true, NULL);
}

Function *function_of_code_in(PyCodeObject *code, PyTypeObject *owner)
{
    return meet(code, false, owner);
}

Function *function_at_line(Function *function, int line)
{
    static Table copies;
    /* A record that many functions share has no first line. */
    Function *copy = function->line ? table_get_or_add(&copies, (uintptr_t)function, (uintptr_t)line, sizeof(Function)) : NULL;
    if (copy && !copy->name) {
        *copy = (Function){function->flags, -1, .name = function->name, .path = function->path, .line = function->line,
                           .older = newest, .passing_line = function->passing_line, .running_line = line};
        newest = copy;
    }
    return copy ? copy : function;
}

Function *function_of_new_builtin(PyObject *callable, const PyMethodDef *definition, uintptr_t detail)
{
    int collecting = PyGC_Disable();
    Function *function = record(builtin_name(callable), builtin_path, 0, (Py_ssize_t)definition, IS_BUILTIN);
    if (function != unknown)
        table_add(&builtin_functions, (uintptr_t)definition, detail, function);
    if (collecting)
        PyGC_Enable();
    return function;
}

Function *function_of_compiled(PyObject *name)
{
    return record(name, builtin_path, 0, 0, IS_BUILTIN);
}

PyObject *name_code(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *code, *name;
    if (!PyArg_ParseTuple(args, "O!U", &PyCode_Type, &code, &name))
        return NULL;
    give_name((PyCodeObject *)code, PyUnicode_FromObject(name));
    Py_RETURN_NONE;
}

static void release_name(void *name)
{
    Py_XDECREF((PyObject *)name);
}

bool functions_start(PyObject *folder)
{
    if (unknown)
        return true;
    function_slot = PyUnstable_Eval_RequestCodeExtraIndex(NULL);
    name_slot = PyUnstable_Eval_RequestCodeExtraIndex(release_name);
    package_folder = Py_NewRef(folder);
    builtin_path = PyUnicode_FromString("~");
    records = PyDict_New();
    namesakes = PyDict_New();
    if (function_slot >= 0 && name_slot >= 0 && builtin_path && records && namesakes)
        unknown = record(PyUnicode_FromString("(out of memory)"), builtin_path, 0, 0, 0);
    return unknown;
}

void functions_forget_numbers(void)
{
    for (Function *function = newest; function; function = function->older)
        function->number = -1;
}
