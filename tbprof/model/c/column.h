/* A view of a Python array of integers, and the functions of the module. model/columns.py describes each function. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

/* Declares a Column that is released when it goes out of scope. */
#define COLUMN(name) __attribute__((cleanup(column_release))) Column name = {0}

typedef struct {
    Py_buffer buffer;
    Py_ssize_t length;
} Column;

/* Converters for PyArg_ParseTuple's "O&". They take an array of type "i" or "q". */
int column_to_read(PyObject *array, void *column);
int column_to_write(PyObject *array, void *column);
void column_release(Column *column);

/* These raise an exception and return false if what they check is not so. */
bool has_length(const Column *column, Py_ssize_t length);
bool all_below(const Column *indexes, Py_ssize_t limit);
bool parents_come_first(const Column *parents);

static inline int64_t get(const Column *column, Py_ssize_t index)
{
    const void *cells = column->buffer.buf;
    return column->buffer.itemsize == 8 ? ((const int64_t *)cells)[index] : ((const int32_t *)cells)[index];
}

static inline void set(Column *column, Py_ssize_t index, int64_t value)
{
    if (column->buffer.itemsize == 8)
        ((int64_t *)column->buffer.buf)[index] = value;
    else
        ((int32_t *)column->buffer.buf)[index] = (int32_t)value;
}

PyObject *group_rows(PyObject *module, PyObject *args);
PyObject *find_recursion(PyObject *module, PyObject *args);
PyObject *parse_rows(PyObject *module, PyObject *args);
