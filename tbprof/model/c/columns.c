/* The loops that a report runs over every stack. In Python, each takes a fifth of a second for a million stacks.
 * The numbers come from a file, so every index is checked. */
#include "column.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

static int open_column(PyObject *array, Column *column, int flags)
{
    Py_buffer *buffer = &column->buffer;
    if (PyObject_GetBuffer(array, buffer, flags | PyBUF_FORMAT | PyBUF_ND) < 0)
        return 0;
    if (strcmp(buffer->format, "q") && strcmp(buffer->format, "i")) {
        PyErr_SetString(PyExc_TypeError, "a column is an array of type 'i' or 'q'");
        return 0;
    }
    column->length = buffer->len / buffer->itemsize;
    return 1;
}

int column_to_read(PyObject *array, void *column)
{
    return open_column(array, column, 0);
}

int column_to_write(PyObject *array, void *column)
{
    return open_column(array, column, PyBUF_WRITABLE);
}

void column_release(Column *column)
{
    PyBuffer_Release(&column->buffer);
}

static bool fail(PyObject *type, const char *message)
{
    PyErr_SetString(type, message);
    return false;
}

bool has_length(const Column *column, Py_ssize_t length)
{
    return column->length == length || fail(PyExc_ValueError, "the columns differ in length");
}

bool all_below(const Column *indexes, Py_ssize_t limit)
{
    for (Py_ssize_t row = 0; row < indexes->length; row++)
        if (get(indexes, row) < -1 || get(indexes, row) >= limit)
            return fail(PyExc_IndexError, "an index is out of range");
    return true;
}

static bool come_before(const Column *parents, Py_ssize_t first)
{
    for (Py_ssize_t row = 0; row < parents->length; row++)
        if (get(parents, row) < -1 || get(parents, row) - row >= first)
            return false;
    return true;
}

bool parents_come_first(const Column *parents)
{
    return come_before(parents, 0) || fail(PyExc_IndexError, "a parent does not come before its child");
}

static PyObject *are_parents(PyObject *Py_UNUSED(module), PyObject *args)
{
    COLUMN(parents);
    Py_ssize_t first;
    if (!PyArg_ParseTuple(args, "O&n", column_to_read, &parents, &first))
        return NULL;
    return PyBool_FromLong(come_before(&parents, first));
}

static bool add(Column *column, Py_ssize_t index, int64_t amount)
{
    int64_t sum;
    if (__builtin_add_overflow(get(column, index), amount, &sum))
        return fail(PyExc_ValueError, "a sum does not fit in 64 bits");
    set(column, index, sum);
    return true;
}

static PyObject *add_at(PyObject *Py_UNUSED(module), PyObject *args)
{
    COLUMN(sums);
    COLUMN(places);
    COLUMN(amounts);
    if (!PyArg_ParseTuple(args, "O&O&O&", column_to_write, &sums, column_to_read, &places, column_to_read, &amounts)
        || !has_length(&amounts, places.length))
        return NULL;
    for (Py_ssize_t row = 0; row < places.length; row++) {
        int64_t place = get(&places, row), amount = get(&amounts, row);
        if (place < -1 || place >= sums.length)
            return PyErr_Format(PyExc_IndexError, "an index is out of range");
        if (amount && place >= 0 && !add(&sums, place, amount))
            return NULL;
    }
    Py_RETURN_NONE;
}

static PyObject *add_to_parents(PyObject *Py_UNUSED(module), PyObject *args)
{
    COLUMN(totals);
    COLUMN(parents);
    if (!PyArg_ParseTuple(args, "O&O&", column_to_write, &totals, column_to_read, &parents)
        || !has_length(&totals, parents.length) || !parents_come_first(&parents))
        return NULL;
    for (Py_ssize_t node = parents.length - 1; node >= 0; node--)
        if (get(&parents, node) >= 0 && !add(&totals, get(&parents, node), get(&totals, node)))
            return NULL;
    Py_RETURN_NONE;
}

static PyObject *take(PyObject *Py_UNUSED(module), PyObject *args)
{
    COLUMN(taken);
    COLUMN(source);
    COLUMN(places);
    if (!PyArg_ParseTuple(args, "O&O&O&", column_to_write, &taken, column_to_read, &source, column_to_read, &places)
        || !has_length(&taken, places.length) || !all_below(&places, source.length))
        return NULL;
    for (Py_ssize_t row = 0; row < places.length; row++)
        set(&taken, row, get(&places, row) < 0 ? -1 : get(&source, get(&places, row)));
    Py_RETURN_NONE;
}

/* Returns how many cells are between the bounds, and puts as many of their indexes in `found` as it has room for. */
static PyObject *find_between(PyObject *Py_UNUSED(module), PyObject *args)
{
    COLUMN(found);
    COLUMN(source);
    long long low, high;
    if (!PyArg_ParseTuple(args, "O&O&LL", column_to_write, &found, column_to_read, &source, &low, &high))
        return NULL;
    Py_ssize_t count = 0;
    for (Py_ssize_t row = 0; row < source.length; row++)
        if (low <= get(&source, row) && get(&source, row) <= high && count++ < found.length)
            set(&found, count - 1, row);
    return PyLong_FromSsize_t(count);
}

static PyObject *count_up(PyObject *Py_UNUSED(module), PyObject *args)
{
    COLUMN(numbers);
    Py_ssize_t first;
    if (!PyArg_ParseTuple(args, "O&n", column_to_write, &numbers, &first))
        return NULL;
    for (Py_ssize_t row = 0; row < numbers.length; row++)
        set(&numbers, row, first + row);
    Py_RETURN_NONE;
}

/* `due` has, for each group, how much more weight must go by until its next sample. */
static PyObject *sample(PyObject *Py_UNUSED(module), PyObject *args)
{
    COLUMN(weights);
    COLUMN(groups);
    COLUMN(steps);
    COLUMN(due);
    if (!PyArg_ParseTuple(args, "O&O&O&O&", column_to_write, &weights, column_to_read, &groups, column_to_read, &steps,
                          column_to_write, &due)
        || !has_length(&groups, weights.length) || !has_length(&due, steps.length) || !all_below(&groups, steps.length))
        return NULL;
    for (Py_ssize_t row = 0; row < weights.length; row++) {
        int64_t group = get(&groups, row), weight = get(&weights, row);
        if (group < 0 || weight <= 0 || weight >= get(&steps, group))
            continue;
        int64_t left = get(&due, group) - weight;
        set(&weights, row, left < 0 ? get(&steps, group) : 0);
        set(&due, group, left < 0 ? left + get(&steps, group) : left);
    }
    Py_RETURN_NONE;
}

/* Sets `name` in each of a list of dictionaries to its cell of the column, unless that is 0. */
static PyObject *set_in_each(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *rows, *name;
    COLUMN(amounts);
    if (!PyArg_ParseTuple(args, "O!UO&", &PyList_Type, &rows, &name, column_to_read, &amounts)
        || !has_length(&amounts, PyList_GET_SIZE(rows)))
        return NULL;
    for (Py_ssize_t row = 0; row < amounts.length; row++) {
        if (!get(&amounts, row))
            continue;
        PyObject *amount = PyLong_FromLongLong(get(&amounts, row));
        int status = amount ? PyDict_SetItem(PyList_GET_ITEM(rows, row), name, amount) : -1;
        Py_XDECREF(amount);
        if (status < 0)
            return NULL;
    }
    Py_RETURN_NONE;
}

/* glibc keeps freed arrays for itself, where Python's objects cannot use the room. */
static PyObject *release_freed_memory(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    Py_RETURN_NONE;
}

#define FUNCTION(name) {#name, name, METH_VARARGS, NULL}

static PyMethodDef functions[] = {
    FUNCTION(add_at),
    FUNCTION(add_to_parents),
    FUNCTION(are_parents),
    FUNCTION(count_up),
    FUNCTION(find_between),
    FUNCTION(find_recursion),
    FUNCTION(group_rows),
    FUNCTION(parse_rows),
    FUNCTION(release_freed_memory),
    FUNCTION(sample),
    FUNCTION(set_in_each),
    FUNCTION(take),
    {NULL, NULL, 0, NULL},
};

static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "tbprof.model._columns", .m_methods = functions};

PyMODINIT_FUNC PyInit__columns(void)
{
    return PyModuleDef_Init(&module);
}
