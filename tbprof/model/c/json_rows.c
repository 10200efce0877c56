/* Reads a JSON list of rows, such as [[1,2,"main"],[3,4,"main"]], without making an object of each cell.
 * It knows only what tbprof writes: no spaces, integers of up to 18 digits, and texts without escapes. At anything
 * else it gives up, and leaves the line to Python's reader. */
#include "column.h"

#define MOST_COLUMNS 64
#define MOST_DIGITS 18

typedef struct {
    const char *at; /* in a bytes object, so a zero byte ends every loop */
    PyObject *texts; /* a dictionary that gives each text its number */
    const char *last_text;
    Py_ssize_t last_length;
    int64_t last_number;
} Reader;

static bool skip(Reader *reader, char expected)
{
    return *reader->at == expected && reader->at++;
}

static bool read_integer(Reader *reader, int64_t *cell)
{
    bool negative = skip(reader, '-');
    const char *first = reader->at, *at = first;
    int64_t value = 0;
    while ('0' <= *at && *at <= '9' && at - first < MOST_DIGITS)
        value = value * 10 + (*at++ - '0');
    reader->at = at;
    *cell = negative ? -value : value;
    return at > first && (*first != '0' || at == first + 1);
}

static bool read_text(Reader *reader, int64_t *cell)
{
    const char *first = reader->at;
    while (' ' <= *reader->at && *reader->at <= '~' && *reader->at != '"' && *reader->at != '\\')
        reader->at++;
    Py_ssize_t length = reader->at - first;
    if (!reader->last_text || length != reader->last_length || memcmp(first, reader->last_text, length)) {
        PyObject *text = PyUnicode_FromStringAndSize(first, length);
        PyObject *next = text ? PyLong_FromSsize_t(PyDict_Size(reader->texts)) : NULL;
        PyObject *number = next ? PyDict_SetDefault(reader->texts, text, next) : NULL;
        reader->last_number = number ? PyLong_AsLongLong(number) : -1;
        reader->last_text = first;
        reader->last_length = length;
        Py_XDECREF(text);
        Py_XDECREF(next);
    }
    *cell = reader->last_number;
    return *cell >= 0 && skip(reader, '"');
}

/* Returns the number of its cells, or 0. Each of `kinds` is 0 before the first row, and then "n", "i" or "s". */
static int read_row(Reader *reader, int64_t *cells, char *kinds)
{
    int width = 0;
    if (!skip(reader, '['))
        return 0;
    do {
        bool is_text = skip(reader, '"');
        if (width == MOST_COLUMNS || !(is_text ? read_text : read_integer)(reader, &cells[width]))
            return 0;
        if (kinds[width] && (kinds[width] == 's') != is_text)
            return 0;
        kinds[width] = is_text ? 's' : cells[width] < 0 || kinds[width] == 'i' ? 'i' : 'n';
        width++;
    } while (skip(reader, ','));
    return skip(reader, ']') ? width : 0;
}

/* parse_rows(line, start, texts) -> (end, kinds, the cells row by row as bytes), or None. */
PyObject *parse_rows(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *line, *texts;
    Py_ssize_t start;
    if (!PyArg_ParseTuple(args, "SnO!", &line, &start, &PyDict_Type, &texts))
        return NULL;
    if (start < 0 || start > PyBytes_GET_SIZE(line))
        return PyErr_Format(PyExc_IndexError, "the start is outside the line");
    Reader reader = {.at = PyBytes_AS_STRING(line) + start, .texts = texts};
    char kinds[MOST_COLUMNS + 1] = "";
    int64_t *cells = NULL;
    Py_ssize_t count = 0, room = 0;
    int width = 0;
    bool is_valid = skip(&reader, '[');
    do {
        if (count + MOST_COLUMNS > room) {
            room = 2 * room + MOST_COLUMNS;
            int64_t *larger = PyMem_Realloc(cells, room * sizeof *cells);
            if (!larger) {
                PyMem_Free(cells);
                return PyErr_NoMemory();
            }
            cells = larger;
        }
        int found = is_valid ? read_row(&reader, cells + count, kinds) : 0;
        is_valid = found && (!width || found == width);
        count += width = found;
    } while (is_valid && skip(&reader, ','));
    PyObject *result = NULL;
    if (is_valid && skip(&reader, ']'))
        result = Py_BuildValue("nsy#", reader.at - PyBytes_AS_STRING(line), kinds, cells, count * (Py_ssize_t)sizeof *cells);
    else if (!PyErr_Occurred())
        result = Py_NewRef(Py_None);
    PyMem_Free(cells);
    return result;
}
