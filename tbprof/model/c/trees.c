/* Finds the equal rows of a table or nodes of a tree, and the recursive calls in a tree. */
#include "column.h"

#define NONE (-1)

enum { NOT_RUNNING, UNDER_THIS_LABEL, UNDER_ANOTHER_LABEL }; /* as in recording/tree_calls.py */

typedef struct {
    Column *columns;
    Py_ssize_t width;
    const Column *parents; /* NULL for a plain table */
    Column *groups;
} Rows;

static int32_t *indexes_of_none(size_t count)
{
    int32_t *indexes = count < INT32_MAX ? PyMem_Malloc((count + 1) * sizeof *indexes) : NULL;
    return indexes ? memset(indexes, 0xff, count * sizeof *indexes) : (void *)PyErr_NoMemory();
}

static int64_t group_of_parent(const Rows *rows, Py_ssize_t row)
{
    return !rows->parents || get(rows->parents, row) < 0 ? NONE : get(rows->groups, get(rows->parents, row));
}

static uint64_t hash_of(const Rows *rows, Py_ssize_t row)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t hash = (uint64_t)group_of_parent(rows, row) * golden_ratio;
    for (Py_ssize_t column = 0; column < rows->width; column++)
        hash = ((hash ^ hash >> 29) + (uint64_t)get(&rows->columns[column], row)) * golden_ratio;
    return hash >> 32;
}

static bool are_equal(const Rows *rows, Py_ssize_t one, Py_ssize_t other)
{
    for (Py_ssize_t column = 0; column < rows->width; column++)
        if (get(&rows->columns[column], one) != get(&rows->columns[column], other))
            return false;
    return group_of_parent(rows, one) == group_of_parent(rows, other);
}

/* Uses a hash table of each group's first row, with linear probing. Returns the number of groups. */
static PyObject *number_groups(const Rows *rows, Column *firsts)
{
    size_t size = 2;
    while (size < 2 * (size_t)firsts->length)
        size *= 2;
    int32_t *slots = indexes_of_none(size);
    if (!slots)
        return NULL;
    Py_ssize_t count = 0;
    for (Py_ssize_t row = 0; row < firsts->length; row++) {
        if (rows->parents && get(&rows->columns[0], row) < 0) {
            set(rows->groups, row, group_of_parent(rows, row));
            continue;
        }
        size_t slot = hash_of(rows, row) & (size - 1);
        while (slots[slot] != NONE && !are_equal(rows, slots[slot], row))
            slot = (slot + 1) & (size - 1);
        if (slots[slot] == NONE) {
            slots[slot] = (int32_t)row;
            set(rows->groups, row, count);
            set(firsts, count++, row);
        } else {
            set(rows->groups, row, get(rows->groups, slots[slot]));
        }
    }
    PyMem_Free(slots);
    return PyLong_FromSsize_t(count);
}

PyObject *group_rows(PyObject *Py_UNUSED(module), PyObject *args)
{
    COLUMN(groups);
    COLUMN(firsts);
    COLUMN(parents);
    PyObject *arrays;
    if (!PyArg_ParseTuple(args, "O&O&O!|O&", column_to_write, &groups, column_to_write, &firsts, &PyTuple_Type, &arrays,
                          column_to_read, &parents)
        || !has_length(&firsts, groups.length))
        return NULL;
    Rows rows = {.width = PyTuple_GET_SIZE(arrays), .parents = parents.buffer.obj ? &parents : NULL, .groups = &groups};
    if (rows.parents && !(has_length(&parents, groups.length) && parents_come_first(&parents)))
        return NULL;
    if (rows.parents && !rows.width)
        return PyErr_Format(PyExc_ValueError, "a tree needs a column");
    if (!(rows.columns = PyMem_Calloc(rows.width + 1, sizeof(Column))))
        return PyErr_NoMemory();
    bool are_valid = true;
    for (Py_ssize_t column = 0; are_valid && column < rows.width; column++)
        are_valid = column_to_read(PyTuple_GET_ITEM(arrays, column), &rows.columns[column])
                    && has_length(&rows.columns[column], groups.length);
    PyObject *count = are_valid ? number_groups(&rows, &firsts) : NULL;
    for (Py_ssize_t column = 0; column < rows.width; column++)
        column_release(&rows.columns[column]);
    PyMem_Free(rows.columns);
    return count;
}

static int64_t caller_of(const Column *parents, const Column *functions, Py_ssize_t node)
{
    return get(parents, node) < 0 ? NONE : get(functions, get(parents, node));
}

/* Walks depth first, without recursion, as trees can be deep. */
PyObject *find_recursion(PyObject *Py_UNUSED(module), PyObject *args)
{
    COLUMN(running);
    COLUMN(edge_running);
    COLUMN(parents);
    COLUMN(functions);
    COLUMN(labels);
    Py_ssize_t function_count;
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&n", column_to_write, &running, column_to_write, &edge_running, column_to_read,
                          &parents, column_to_read, &functions, column_to_read, &labels, &function_count))
        return NULL;
    Py_ssize_t length = parents.length;
    if (!has_length(&running, length) || !has_length(&edge_running, length) || !has_length(&functions, length)
        || !has_length(&labels, length) || !parents_come_first(&parents) || !all_below(&functions, function_count))
        return NULL;
    if (function_count < 0)
        return PyErr_Format(PyExc_ValueError, "the number of functions is negative");
    int32_t *memory = indexes_of_none(3 * (size_t)length + (size_t)function_count + 2);
    if (!memory)
        return NULL;
    /* `outer` is the nearest caller that is the same function. `innermost` is each function's on the present stack.
     * `first_child` and `innermost` have room for the index -1. */
    int32_t *first_child = memory + 1, *next_sibling = first_child + length, *outer = next_sibling + length;
    int32_t *innermost = outer + length + 1;
    for (Py_ssize_t node = 0; node < length; node++) {
        next_sibling[node] = first_child[get(&parents, node)];
        first_child[get(&parents, node)] = (int32_t)node;
    }
    for (int32_t node = first_child[NONE]; node != NONE;) {
        int32_t above = outer[node] = innermost[get(&functions, node)];
        innermost[get(&functions, node)] = node;
        if (above == NONE)
            set(&running, node, NOT_RUNNING);
        else
            set(&running, node, get(&labels, above) == get(&labels, node) ? UNDER_THIS_LABEL : UNDER_ANOTHER_LABEL);
        while (above != NONE && caller_of(&parents, &functions, above) != caller_of(&parents, &functions, node))
            above = outer[above];
        set(&edge_running, node, above != NONE);

        int32_t next = first_child[node];
        for (; next == NONE && node != NONE; node = (int32_t)get(&parents, node)) {
            innermost[get(&functions, node)] = outer[node];
            next = next_sibling[node];
        }
        node = next;
    }
    PyMem_Free(memory);
    Py_RETURN_NONE;
}
