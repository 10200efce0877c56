/* tbprof.agent._statements: a second module in the tracer's file, loaded once the program imports a database driver. */
#include "recorder/statements.h"

/* A statement with a LIMIT that returns this many rows is reading a table page by page. */
#define ROWS_OF_A_PAGE 100
#define READING_BITS 12

typedef struct {
    PyObject_HEAD
    long long times, time, slowest, batches;
} Tally;

/* Each cursor's latest statement. Cursors go by their addresses alone, so that none is kept alive or changed. One that
 * loses its place to another loses the time of its later fetches. */
typedef struct {
    const PyObject *cursor;
    Tally *tally;
    long long time, rows;
    bool may_be_a_page;
} Reading;

static Reading readings[1 << READING_BITS];

static Reading *reading_of(const PyObject *cursor)
{
    return &readings[place_of_address(cursor, READING_BITS)];
}

static void add_time(Reading *reading, long long time)
{
    Tally *tally = reading->tally;
    time = time < 0 ? 0 : time;
    tally->time += time;
    if ((reading->time += time) > tally->slowest)
        tally->slowest = reading->time;
}

long long program_time(void)
{
    Lane *lane = this_lane();
    return lane ? to_nanoseconds(lane_clock_now(lane)) : -1;
}

static void add_rows(PyObject *cursor, long long time, PyObject *result)
{
    Reading *reading = reading_of(cursor);
    if (reading->cursor != cursor)
        return;
    add_time(reading, time);
    if (reading->may_be_a_page && result && result != Py_None) {
        reading->rows += PyList_Check(result) ? PyList_GET_SIZE(result) : 1;
        if (reading->rows >= ROWS_OF_A_PAGE) {
            reading->tally->batches++;
            reading->may_be_a_page = false;
        }
    }
}

void add_fetch(PyObject *cursor, long long start, PyObject *result)
{
    if (start >= 0)
        add_rows(cursor, program_time() - start, result);
}

static PyObject *tally_count(PyObject *self, PyObject *args)
{
    PyObject *cursor;
    long long time;
    int batch, limited;
    if (!PyArg_ParseTuple(args, "OLpp", &cursor, &time, &batch, &limited))
        return NULL;
    Reading *reading = reading_of(cursor);
    Py_XDECREF(reading->tally);
    *reading = (Reading){cursor, (Tally *)Py_NewRef(self), .may_be_a_page = limited && !batch};
    reading->tally->times++;
    reading->tally->batches += batch;
    add_time(reading, time);
    Py_RETURN_NONE;
}

static PyObject *tally_take(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    Tally *tally = (Tally *)self, taken = *tally;
    tally->times = tally->time = tally->slowest = tally->batches = 0;
    return Py_BuildValue("LLLL", taken.times, taken.time, taken.slowest, taken.batches);
}

static PyObject *tally_add(PyObject *self, PyObject *args)
{
    Tally *tally = (Tally *)self, more;
    if (!PyArg_ParseTuple(args, "LLLL", &more.times, &more.time, &more.slowest, &more.batches))
        return NULL;
    tally->times += more.times;
    tally->time += more.time;
    tally->slowest = more.slowest > tally->slowest ? more.slowest : tally->slowest;
    tally->batches += more.batches;
    Py_RETURN_NONE;
}

static PyMethodDef tally_methods[] = {
    {"count", tally_count, METH_VARARGS, "count(cursor, time, batch, limited): the cursor's fetches come here too."},
    {"take", tally_take, METH_NOARGS, "take() -> (times, time, slowest, batches) since the last."},
    {"add", tally_add, METH_VARARGS, "add(times, time, slowest, batches)"},
    {NULL, NULL, 0, NULL},
};

static PyTypeObject TallyType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "tbprof.agent._statements.Tally",
    .tp_basicsize = sizeof(Tally),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = PyType_GenericNew,
    .tp_methods = tally_methods,
};

static PyObject *clock_now(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromLongLong(program_time());
}

static PyObject *task_clock(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    Lane *lane = this_lane();
    return PyLong_FromLongLong(lane ? to_nanoseconds(task_ticks(lane)) : -1);
}

static PyObject *fetched(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *cursor, *result;
    long long time;
    if (!PyArg_ParseTuple(args, "OLO", &cursor, &time, &result))
        return NULL;
    add_rows(cursor, time, result);
    Py_RETURN_NONE;
}

static PyObject *name_of(PyObject *Py_UNUSED(module), PyObject *code)
{
    if (!PyCode_Check(code))
        return PyErr_Format(PyExc_TypeError, "name_of() needs a code object");
    Function *function = known_function((PyCodeObject *)code);
    return Py_NewRef(function ? function->name : ((PyCodeObject *)code)->co_name);
}

static PyMethodDef methods[] = {
    {"clock", clock_now, METH_NOARGS, "This thread's time without the cost of tracing. Negative if it is not traced."},
    {"task_clock", task_clock, METH_NOARGS, "Like clock(), but the cost of tracing other tasks stays in."},
    {"fetched", fetched, METH_VARARGS, "fetched(cursor, time, result): add a fetch to the cursor's statement."},
    {"name_of", name_of, METH_O, "name_of(code): as the profile's rows have it."},
    {"probe", probe, METH_VARARGS, "probe(owner, name, listener, keyword, passes_on): see probes.c."},
    {"probe_iteration", probe_iteration, METH_O, "probe_iteration(type): each step is a fetch."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, .m_name = "tbprof.agent._statements", .m_size = -1, .m_methods = methods,
};

PyMODINIT_FUNC PyInit__statements(void)
{
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &TallyType) < 0)
        Py_CLEAR(module);
    return module;
}
